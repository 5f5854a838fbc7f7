import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from smmseg import __version__
from smmseg.settings import SegmentSettings

COMMAND = [sys.executable, "-m", "smmseg"]


def test_version(smmseg):
    assert smmseg("--version").out == f"smmseg {__version__}\n"


def test_help_groups_every_setting_and_shows_an_example(smmseg):
    text = smmseg("segment", "--help").out
    for name, setting in SegmentSettings.declared().items():
        group = text.split(f"\n{setting.group}:\n")[1].split("\n\n")[0]
        assert f"--{name.replace('_', '-')}" in group
    assert "smmseg segment photo.jpg -k 3" in text
    assert "\x1b" not in text


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "smmseg", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {"numpy", "rich", "PIL"}


def test_the_shell_completes_a_choice():
    words = {"COMP_WORDS": "smmseg segment --method sm", "COMP_CWORD": "3"}
    environment = os.environ | words | {"_SMMSEG_COMPLETE": "complete_bash"}
    done = subprocess.run(COMMAND, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["smm-mrf", "smm"]


def test_flags_override_the_config_which_overrides_the_defaults(smmseg, noisy):
    Path("c.yaml").write_text("segment:\n  classes: 2\n  beta: 3\n  gray: true\n")
    flags = "-k", 3, "--no-gray", "--means", "60,120,1.8e2"
    assert smmseg("segment", noisy("a.png"), "--config", "c.yaml", *flags).code == 0
    settings = json.loads(Path("smmseg-out/a_report.json").read_text())["settings"]
    chosen = [settings[key] for key in ("classes", "beta", "gray", "means", "method")]
    assert chosen == [3, 3, False, [60, 120, 180], "smm-mrf"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-k", "1"], ["'classes' must be", "not 1"]),
        (["-k", "2.5"], ["'classes' must be"]),
        (["--beta", "nan"], ["'beta' must be"]),
        (["--method", "gnm"], ["did you mean 'gmm'"]),
        (["--means", "1,x"], ["list of numbers"]),
        (["--config", "brian"], ["brian", "no such file"]),
        (["--betta", "1"], ["--beta", "smmseg segment --help"]),
        (["-o"], ["'-o'", "--help"]),
        (["--same-classes", "--classes-from", "a.json"], ["--same-classes"]),
        (["--mask", "{name}.png"], ["unknown field {name}"]),
    ],
)
def test_a_bad_option_gets_one_line(smmseg, noisy, flags, words):
    assert smmseg("segment", noisy("a.png"), *flags).refused(*words)


def test_a_job_that_runs_out_of_memory_leaves_nothing(smmseg, noisy, monkeypatch):
    def fail(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr("smmseg.workflows.segment.job.segment_image", fail)
    assert smmseg("segment", noisy("a.png")).refused("out of memory")
    assert not Path("smmseg-out").exists()


def test_a_terminal_shows_progress_and_a_name_stays_text(tmp_path, noisy):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "segment", noisy(tmp_path / "[bold]a.png"), "-k", "3", "-o", tmp_path]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    shown = os.read(screen, 2**16)
    os.close(screen)
    assert b"[bold]a.png" in shown
    assert b"\x1b[" in shown
    assert done.stdout.startswith(b"class ")


def test_a_command_alone_shows_its_help(smmseg):
    assert "\nArguments:\n" in smmseg("segment").err


def test_non_breaking_spaces_in_a_config_are_named(smmseg):
    Path("c.yaml").write_text("segment:\n\xa0\xa0beta: 3\n", encoding="utf-8")
    assert smmseg("segment", "a.png", "--config", "c.yaml").refused("non-breaking spaces")


def test_ctrl_c_ends_a_batch_by_its_signal_with_a_hint(tmp_path):
    (tmp_path / "a.png").touch()
    os.mkfifo(tmp_path / "b.png")  # Never written, so the batch cannot finish.
    command = [*COMMAND, "segment", "a.png", "b.png", "-j1"]
    with (
        subprocess.Popen(
            command,
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run,
        (tmp_path / "b.png").open("wb"),
    ):  # Returns once the worker is reading it.
        os.killpg(run.pid, signal.SIGINT)
        said = run.stderr.read().splitlines()
    assert run.returncode == -signal.SIGINT
    assert len(said) == 2
    assert "--resume" in said[1]
