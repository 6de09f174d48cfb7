"""Rust's tests are swapped without touching the code beside them."""

from vibegit.verdict.languages import with_inline_tests_of

OLD_CODE = b"fn a() -> u8 { 1 }\n"
NEW_CODE = b"fn a() -> u8 { 2 }\n"
OLD_TESTS = b"#[cfg(test)]\nmod tests {\n    #[test]\n    fn old() {}\n}\n"
NEW_TESTS = b"#[ignore]\n#[test]\nfn new() {}\n"


def test_the_tests_are_replaced():
    swapped = with_inline_tests_of("a.rs", NEW_CODE + NEW_TESTS, OLD_CODE + OLD_TESTS)
    assert swapped.split() == (NEW_CODE + OLD_TESTS).split()


def test_the_tests_are_removed_if_the_other_file_has_none():
    assert with_inline_tests_of("a.rs", NEW_CODE + NEW_TESTS, b"").split() == NEW_CODE.split()


def test_the_tests_of_a_module_stay_in_it():
    swapped = with_inline_tests_of("a.rs", b"mod m { %s }" % NEW_CODE, b"mod m { %s }" % OLD_TESTS)
    assert swapped.split() == (b"mod m { %s }" % (NEW_CODE + OLD_TESTS)).split()


def test_the_same_tests_leave_the_file_as_it_is():
    assert with_inline_tests_of("a.rs", OLD_TESTS + NEW_CODE, OLD_CODE + OLD_TESTS) == OLD_TESTS + NEW_CODE


def test_other_languages_are_left_as_they_are():
    assert with_inline_tests_of("a.py", b"A = 1\n", b"def test_a(): pass\n") == b"A = 1\n"
