import shlex

import pytest

from onlinetrace.masking import masked

ENVIRONMENT = {"HF_TOKEN": "hf_12345678", "KEY_FILE": "/home/a/input", "USE_AUTH": "1", "CASE": "cylinder-3d"}


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("app --login=hf_12345678 x", "app --login=*** x"),
        ("app --api-key abc --steps 1", "app --api-key *** --steps 1"),
        ("env DB_PASSWORD=abc app", "env DB_PASSWORD=*** app"),
        ("app https://me:abc@example.org/x", "app https://me:***@example.org/x"),
        ("app --max-tokens 512 --tokenizer bpe /home/a/input cylinder-3d 1", None),
        ("app --env=HF_TOKEN=abc", "app --env=HF_TOKEN=***"),
        (
            """sh -c 'app --password "a b" --n=1 --api-key=abc'""",
            "sh -c 'app --password *** --n=1 --api-key=***'",
        ),
        ("sh -c 'app --max-tokens 5 --no-token --steps 3; echo token found'", None),
        ("app --no-token --steps 3", None),
    ],
)
def test_secrets_are_masked_and_nothing_else(given, stored):
    assert masked(shlex.split(given), ENVIRONMENT) == shlex.split(stored or given)
