import base64
import random
import re
import shlex
import string
import uuid

import pytest

from onlinetrace.masking import masked

ENVIRONMENT = {
    "HF_TOKEN": "hf_12345678",
    "dbPass": "open-sesame",
    "AWS_SECRET": "/x9Qk2Lm8Zp",
    "MY_PASSWORD": "some/thing.else",
    "KEY_FILE": "/home/a/input",
    "TOKEN_PATH": "/home/a/tokens",
    "USE_AUTH": "1",
    "CASE": "cylinder-3d",
}
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"


@pytest.mark.parametrize(
    "line",
    [
        "env PGPASSWORD=<x> MYSQL_PWD=<x> SSHPASS=<x> API_KEY_PROD=<x> SECRET_KEY_BASE=<x> app",
        "app --dbPassword=<x> --authToken <x> --wandb-key <x> --api-key <abc> --steps 1",
        "app --password <1234> --passwd <-x> --client_secret </a/b> -pw <x> --token <123456> in.lj",
        "app '--password=<two words>' --token '<two words>' db.password=<x> -Dtrust.storePassword=<x>",
        "app --env=HF_TOKEN=<abc> --env GITHUB_PAT=<abc> -x OAUTH=<abc>",
        "lmp -var password <x> -var db_pass <x> -var steps 100",
        "app --login=<hf_12345678> x<open-sesame> </x9Qk2Lm8Zp> <some/thing.else>",
        "app --secret-id <x> <ReadableWordsMay/K7AlsoForm/TheKeyByChance>",
        "app https://<TOKEN>@host/ https://me:<abc>@example.org/x redis://:<a/b@c>@host:6379/0",
        "app me:<abc>@host/db -u me:<abc> --user=me:<abc>",
        "app 'https://host/a.nc?sv=2024&sig=<x%3D>&access_token=<x>&part=3'",
        "app 'Server=db;Uid=me;Pwd=<x;y>'",
        """app '{"password": <"x">}' '{"a":{"apiKey":<"x \\" y">,"steps":100}}' "{'token': <'x'>, 'n': 1}" """,
        """app '{\\"secret\\":<\\"x y\\">}' '{"credentials": <["a", "b"]>}'""",
        "app 'Authorization: Bearer <x>' -H 'X-Api-Key: <x>' 'Cookie: <a=1; b=2>' 'Bearer <x>'",
        "app Authorization: Bearer <x>",
        """sh -c 'app --password <"a b"> --n=1 --api-key=<abc> -H "Authorization: Basic <eDp5>" in.lj'""",
        "sh -c 'PGPASSWORD=<x> ./app 100'",
        """python -c 'login(token = <"x">); os.environ["DB_PASS"] = <"y">'""",
        f"app <{COMMIT}> --wandb <{COMMIT}> --with=<AKIA{'EXAMPLE7' * 2}> <eyJhbGciOiJub25lIn0.e30.>",
        "app https://hooks.example.org/services/T01/<q7Xk2PzR9vLm4TbW8nYc1JdF>",
        f"app '<-----BEGIN {'PRIVATE'} KEY-----\nabc\n-----END>'",
    ],
)
def test_what_is_between_angle_brackets_is_masked_and_nothing_else(line):
    words = shlex.split(line)
    stored = [re.sub("<[^>]*>", "***", word) for word in words]
    assert masked([re.sub("[<>]", "", word) for word in words], ENVIRONMENT) == stored
    assert masked(stored, ENVIRONMENT) == stored


@pytest.mark.parametrize(
    "line",
    [
        "app --max-tokens 512 --tokenizer bpe /home/a/input /home/a/tokens cylinder-3d 1",
        "sh -c 'app --max-tokens 5 --no-token --steps 3; echo token found'",
        "app --no-token in.lj --use-auth --steps 3 --pass 2 --low-pass 25000 --bypass cache --sort-key time",
        "app --key /home/a/id.pem --password-file pw.txt --key-size 65536 --eos-token '</s>' --author me",
        "./password_cracker secret.txt 100 keys.dat monkey 5 --keyword heat --passes 12 --mode token in.txt",
        "gmx_mpi mdrun -s topol.tpr -deffnm md_0_1 -nsteps 500000 -pin on -ntomp 4 -maxh 23.5",
        "/opt/spack/linux-zen3/lammps-20230802-k5v7xq2mzj4hbn6wtr3ydc7fgp2lsa4e/bin/lmp -in in.lj",
        f"app runs/{COMMIT}/mesh {COMMIT}.h5 /tmp/tmpx8k2j9qz/N128L64T300K5dt2Re1000x ./Qk2Lm8Zpx9Qk2Lm8Zpx9Qk",
        f"app commit={COMMIT} --revision {COMMIT} --run-id 123e4567-e89b-42d3-a456-426614174000",
        "train.py --model meta-llama/Meta-Llama-3.1-8B-Instruct --lr 3e-4 optimizer.weight_decay=0.01",
        "app Run2024A_SingleMuon_NanoAODv9 wrfout_d01_2019-07-01_00:00:00 hf_water_ccpvdz_scan_long",
        "app buoyantBoussinesqSimpleFoam IncompressibleNavierStokes3D CMIP6_MPI-ESM1-2-HR_ssp585_r1i1p1f1",
        "app 1024x1024x1024x1024x1024 12345678901234567890123 3.14159265358979323846 64GB -ksp_gmres_restart 30",
        "app https://example.org:8080/data/a@2x.png?size=10 s3://bucket/climate/era5 me@example.org node1:5000",
        """app '{"steps": 100, "max_tokens": 5, "input": "a.h5"}' --ranks 0-3,7""",
        f"apptainer run ubuntu:22.04@sha256:{'0' * 64} --eos-token-id 128001",
    ],
)
def test_ordinary_arguments_stay(line):
    assert masked(shlex.split(line), ENVIRONMENT) == shlex.split(line)


def _of(alphabet, length):
    return lambda source: "".join(source.choices(alphabet, k=length))


@pytest.mark.parametrize(
    "make",
    [
        _of(string.hexdigits[:16], 32),
        _of(string.ascii_letters + string.digits, 24),
        _of(string.ascii_letters + string.digits, 40),
        _of(string.ascii_lowercase + string.digits, 32),
        _of(string.ascii_letters, 34),
        lambda source: base64.b64encode(source.randbytes(30)).decode(),
        lambda source: base64.b32encode(source.randbytes(20)).decode(),
        lambda source: base64.urlsafe_b64encode(source.randbytes(32)).decode(),
        lambda source: str(uuid.UUID(bytes=source.randbytes(16))),
    ],
)
def test_random_keys_are_known_by_their_look_alone(make):
    """By chance a few read like words or a path."""
    source = random.Random(1)
    keys = [make(source) for _ in range(500)]
    assert sum(masked(["app", key], {})[1] == "***" for key in keys) >= 0.95 * len(keys)
