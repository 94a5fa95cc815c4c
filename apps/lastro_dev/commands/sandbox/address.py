from lastro.home import find_address


def sandbox_url() -> str:
    return f"http://{find_address('sandbox')}"
