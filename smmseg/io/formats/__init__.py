"""One folder for each family of formats. Its library is imported only when a file needs it."""
