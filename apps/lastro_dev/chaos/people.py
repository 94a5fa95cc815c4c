"""Who the calls are made for, and the ways in which their names are typed."""

from random import Random

from validate_docbr import CPF

OPERATORS = ("Operator One", "Operator Two", "Operator Three")


def new_cpf(rng: Random) -> str:
    """Valid, and the same for the same rng."""
    base = f"{rng.randrange(10**9):09}"
    candidates = (f"{base}{check:02}" for check in range(100))
    return next(filter(CPF().validate, candidates), "") or new_cpf(rng)


def spell(rng: Random, person: str) -> str:
    """One of the spellings that the bank must take for the same person."""
    if not person.isdigit():
        return rng.choice((person, person.upper(), f" {person} "))
    return rng.choice((person, CPF().mask(person), f"{person[:9]}-{person[9:]}", f" {person} "))
