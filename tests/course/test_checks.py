import numpy as np
import pytest

from qapla.course import (
    MismatchError,
    all_checks,
    caught,
    check,
    check_backward,
    check_c,
    check_gradient,
    check_tensors,
)
from qapla.model.gradient_check import central_differences


def test_a_passing_check_prints_its_error(capsys):
    check("dx", [1.0, 100.001], [1.0, 100.0], 1e-4)
    assert capsys.readouterr().out == "ok  dx: error 1.0e-05, allowed 1e-04\n"


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([1.0, 2.001], [1.0, 2.0]),
        ([1e-20], [2e-20]),
        ([1e-3], [0.0]),
        ([np.nan, 1.0], [1.0, 1.0]),
        ([1.0, 1.0], [np.nan, 1.0]),
        ([[1.0, 1.0]], [1.0, 1.0]),
    ],
    ids=["different", "tiny", "not zero", "NaN", "NaN expected", "only broadcasts"],
)
@pytest.mark.parametrize("assertion", [check, check_c])
def test_checks_fail(assertion, actual, expected):
    with pytest.raises(MismatchError):
        assertion("dx", actual, expected)


def test_central_differences_measure_every_entry_and_change_none():
    x = np.arange(6).reshape(2, 3)
    np.testing.assert_allclose(central_differences(lambda x: np.sum(x**3), x), 3 * x**2, atol=1e-7)
    assert x.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_one_wrong_entry_fails_the_gradient_check():
    x = np.linspace(1, 2, 12).reshape(3, 4)
    dx = 2 * x
    check_gradient("dx", dx, lambda x: np.sum(x**2), x)
    dx[2, 3] += 1e-4
    with pytest.raises(MismatchError):
        check_gradient("dx", dx, lambda x: np.sum(x**2), x)


@pytest.mark.parametrize("small", [[2e-12], [np.nan], [1e-12, 1e-12], None])
def test_a_large_tensor_does_not_hide_a_small_one(small):
    expected = {"large": np.array([1e6]), "small": np.array([1e-12])}
    actual = {"large": np.array([1e6])} | ({"small": np.array(small)} if small else {})
    with pytest.raises(MismatchError, match="small"):
        check_tensors("dw", actual, expected)


def test_every_wrong_gradient_of_a_layer_is_named(capsys):
    a, b, c = np.arange(1.0, 7).reshape(3, 2)
    with pytest.raises(MismatchError, match=r"^da against .*\ndc against .*$"):
        check_backward((b, a * c, -a * b), lambda a, b, c: np.sum(a * b * c), a=a, b=b, c=c)
    assert capsys.readouterr().out.startswith("ok  db against")


def test_caught_reports_the_check_that_failed(capsys):
    with caught("a wrong sign"):
        check("dx", -1.0, 1.0)
    assert "a wrong sign\n        dx: error 2.0e+00" in capsys.readouterr().out


def test_caught_fails_when_the_mistake_slips_through():
    with pytest.raises(AssertionError, match="No check caught"), caught("harmless"):
        check("dx", 1.0, 1.0)


def test_caught_does_not_take_a_crash_for_a_catch():
    with pytest.raises(ZeroDivisionError), caught("a typing error"):
        check("dx", 1 / 0, 1.0)


def test_all_checks_lists_every_mismatch_and_only_within_its_block(capsys):
    with pytest.raises(MismatchError) as failure, all_checks():
        check_c("dq", [1.0], [2.0])
        check_c("dk", [1.0], [1.0])
        check_c("dv", [1.0], [1.0, 1.0])
    assert [line[:2] for line in str(failure.value).splitlines()] == ["dq", "dv"]
    assert capsys.readouterr().out.startswith("ok  dk")
    with pytest.raises(MismatchError):
        check("after it", [1.0], [2.0])
