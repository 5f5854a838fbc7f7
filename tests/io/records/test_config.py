import pytest

from smmseg.errors import SettingsError
from smmseg.io.records.config import CONFIG_NAMES, MAX_CONFIG_BYTES, Config, load_config

TEXT = "# é\nsegment:\n  classes: 4\n  beta: 1e-4\n  mask: off\nregister:\n  model: affine\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 50}]\n" for n in range(6))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "my.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "my.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_configs_as_people_save_them(load, encoding, newline):
    config = load(TEXT.replace("\n", newline), encoding)
    assert (config.segment.classes, config.segment.beta, config.segment.mask) == (4, 1e-4, "off")
    assert config.register.model == "affine"


@pytest.mark.parametrize("text", ["", "# nothing\n", "segment:\n"])
def test_an_empty_config_is_the_defaults(load, text):
    assert load(text) == load_config(None) == Config()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("segment:\n  beta: 1\n  beta: 2\n", 'line 3: found duplicate key "beta"'),
        ("segment:\n  clases: 3\n", "segment: unknown setting 'clases'; did you mean 'classes'"),
        ("segmnet:\n  beta: 3\n", "did you mean 'segment'"),
        ("beta: 3\n", "indented under 'segment:'"),
        ("register:\n  beta: -1\n", "register: 'beta' must be"),
        ("segment:\n\tbeta: 1\n", "line 2.*not tabs"),
        ("- beta\n", "key: value"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "limit", id="large"),
        pytest.param(BOMB, "nest too deeply", id="aliases"),
        pytest.param("segment: &a {means: *a}", "nest too deeply", id="cycle"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, text, cause):
    with pytest.raises(SettingsError, match=rf"^[^\n]*my\.yaml: [^\n]*{cause}[^\n]*$"):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        load(TEXT, "cp1252")


def test_named_configs():
    assert {"paper", "brain", "berkeley"} <= set(CONFIG_NAMES)
    assert all(load_config(name) != Config() for name in CONFIG_NAMES)
    with pytest.raises(SettingsError, match=r"no such file.*brain"):
        load_config("brian")
