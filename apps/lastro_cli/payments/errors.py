from lastro.errors import Rejected


class Unreadable(Rejected):
    """This is not a valid BR Code, SPI message or boleto."""
