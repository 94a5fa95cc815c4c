"""The one list of Lastro's services."""

SERVICES = ("accounts", "payments", "cards", "reconciler", "audit")
