"""Who the calls are made for, and the ways in which their names are typed."""

from random import Random

from validate_docbr import CPF

OPERATORS = ("Operator One", "Operator Two", "Operator Three")


def new_cpf(dice: Random) -> str:
    """Valid, and the same for the same dice."""
    base = f"{dice.randrange(10**9):09}"
    candidates = (f"{base}{check:02}" for check in range(100))
    return next(filter(CPF().validate, candidates), "") or new_cpf(dice)


def spell(dice: Random, person: str) -> str:
    """One of the spellings that the bank must take for the same person."""
    if not person.isdigit():
        return dice.choice((person, person.upper(), f" {person} "))
    return dice.choice((person, CPF().mask(person), f"{person[:9]}-{person[9:]}", f" {person} "))
