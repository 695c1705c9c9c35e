from tests.support.api_check import check_api
from torchbisect import matrix


def test_a_long_run_of_schemathesis_finds_no_5xx_and_no_breach(postgres, index, serve, script):
    matrix(script(), torch="2.7,2.8")
    check_api(serve("--no-worker"), "--max-examples=100")
