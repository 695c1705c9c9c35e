from torchbisect.runners.options import RunOptions


def test_a_string_is_one_requirement():
    assert RunOptions(with_="numpy").with_ == ("numpy",)
