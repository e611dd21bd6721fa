"""A Config for a test. Text is read as a user's is, and other values are taken as they are."""

from pathlib import Path

from msgspec.structs import replace

from onlinetrace import config_file


def configured(**settings):
    def is_text(value):
        return isinstance(value, str | list) or (
            isinstance(value, dict) and all(map(is_text, value.values()))
        )

    config = config_file.load(None, {key: value for key, value in settings.items() if is_text(value)}, Path())
    for key, value in settings.items():
        if not is_text(value):
            value = replace(getattr(config, key), **value) if isinstance(value, dict) else value
            config = replace(config, **{key: value})
    return config
