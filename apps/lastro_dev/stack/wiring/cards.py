from lastro_dev.stack.plan import Plan

# ISO/IEC 7812 leaves the first digit 9 to national bodies. The rest is made up.
SANDBOX_BIN = "999001"


def wire(plan: Plan) -> None:
    gateways = []

    def env(replica: str) -> dict[str, str]:
        gateways.append(plan.home.address(f"{replica}-gateway"))
        return {
            "LASTRO_GATEWAY_LISTEN": gateways[-1],
            "LASTRO_VAULT_KEYS": f"local:{plan.home.secret('card-vault')}",
            "LASTRO_SECURITY_CODE_KEY": plan.home.secret("card-security-code"),
            "LASTRO_CARD_BIN": SANDBOX_BIN,
            "LASTRO_REVEAL_CALLERS": "cli cardholder",
        }

    plan.service("cards", env)
    plan.addresses["card_gateway"] = ",".join(gateways)
