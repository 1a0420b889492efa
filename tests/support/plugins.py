"""Real files and settings for the bundled plugins to work on."""


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def write_settings(home, text):
    write_files(home, {"settings.toml": text})
