from tools.release import CHECKOUT


def test_released_migrations_are_unchanged(released):
    """A database records only that a file was applied, so it would never get an edit."""
    files = [file.relative_to(released.code) for file in released.code.glob("**/migrations/**/0*")]
    edited = [
        file
        for file in files
        if (CHECKOUT / file).read_bytes() != (released.code / file).read_bytes()
    ]
    assert files and not edited
