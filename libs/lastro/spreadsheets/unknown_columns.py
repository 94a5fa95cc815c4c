"""Whether a column that no reader knows is safe to leave out."""

import re

from lastro.dates import split_date
from lastro.spreadsheets.headers import normalized, words

_MONEY_TITLE = re.compile(
    r"saldo|\bsld|balanc|\bbal\b|valor|\bvlr?\b|amount|\bamt\b|\bvalue\b|montante|quantia"
    r"|\bdeb|\bcred|limit|overdraft|cheque especial|tarifa|\btaxa|\bfees?\b|juros|interest|multa"
    r"|desconto|\biof\b|\btotal|cents|centavos|\bsinal\b|\bsign\b|\bd c\b|\bc d\b"
    r"|disponivel|available|deposit|aporte|opening|inicial|liquido|bruto|\bnet\b|gross|[$€£]"
)
_STATE_TITLE = re.compile(r"status|situacao|moeda|currency")
_UNDOING_TITLE = re.compile(r"estorn|cancel|revers|void|delet|exclu")

_AMOUNT = re.compile(r"[-+( ]*(R\$[-( ]*[0-9][0-9.,]*|[0-9][0-9.,]*[.,][0-9]{1,2}0*)[-) DC]*")
_DEBIT = re.compile(r"d|db|dr|deb|debito?|dbit|saida|devedora?|despesa|saque|withdrawal|out")
_SPENDING = re.compile(
    r"(debito|debit|saida|saque|pagamento|pagto|compra|despesa|tarifa|retirada|envio"
    r"|purchase|payment|withdrawal|expense)s?\b(?!.*(receb|receiv|estorn)).*"
    r"|d .+|(\w+ )?(enviad[oa]|debitad[oa]|sent)|e"
)
_UNSETTLED_OR_FOREIGN = re.compile(
    r"(cancelad|estornad|rejeitad|recusad|negad|agendad)[oa]|pendente"
    r"|cancell?ed|reversed|rejected|declined|failed|pending|void|usd|eur"
)
_ORDINARY_STATE = re.compile(
    r"(ativ|abert|efetivad|efetuad|realizad|liquidad|concluid|confirmad|aprovad|compensad"
    r"|processad|conciliad|lancad|pag)[oa]|ok|normal|regular|sucesso|active|open|posted|settled"
    r"|booked|completed?|confirmed|approved|cleared|paid|success|real|986|"
)
_NOTHING = re.compile(r"0*|n|nao|no|false|falso")
_MAX_WORD_CHARACTERS = 24


def suggests_a_debit(cell: str) -> bool:
    """A bare `E` counts too: it is for `entrada`, so the column's `S` is for `saída`."""
    phrase = " ".join(words(cell[:_MAX_WORD_CHARACTERS]))
    return cell == "-1" or _SPENDING.fullmatch(phrase) is not None


class UnknownColumn:
    def __init__(self, title: str) -> None:
        self.title = title
        heading = " ".join(words(title))
        self._has_states = bool(_STATE_TITLE.search(heading))
        self._undoes = bool(_UNDOING_TITLE.search(heading))
        self._has_money = bool(_MONEY_TITLE.search(heading))

    def could_change_money(self, cell: str, *, is_debit: bool) -> bool:
        """Whether leaving out this cell could make a total wrong. `is_debit` is about its row."""
        word = normalized(cell[:_MAX_WORD_CHARACTERS])
        if self._undoes:
            return not _NOTHING.fullmatch(word)
        if self._has_states:
            return not (_ORDINARY_STATE.fullmatch(word) or split_date(cell))
        if self._has_money:
            return not (_NOTHING.fullmatch(word) or split_date(cell))
        if _DEBIT.fullmatch(word):
            return not is_debit
        if _AMOUNT.fullmatch(cell[:_MAX_WORD_CHARACTERS]):
            return not _NOTHING.fullmatch(word)
        # A minus sign alone often stands for an empty cell, but a plus sign never does.
        return cell == "+" or bool(_UNSETTLED_OR_FOREIGN.fullmatch(word))
