from tools import error_reasons


def test_the_table_of_errors_is_what_the_classes_give():
    assert error_reasons.PAGE.read_text("utf-8") == error_reasons.render(), (
        "run `python -m tools.error_reasons`"
    )
