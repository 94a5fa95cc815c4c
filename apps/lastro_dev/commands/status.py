import psutil
import typer

from lastro.errors import Unavailable
from lastro.home import home_path
from lastro.services import SERVICES
from lastro_cli.arguments import connect
from lastro_cli.output import emit, table
from lastro_dev.stack.home import CONSOLE_TOKEN, STATUS_FILE, Home

app = typer.Typer()


@app.command()
async def status() -> None:
    """List the local stack's processes, and say which services are fenced."""
    from lastro_cli.recovery import fences

    home = Home(home_path())
    if not home.is_running():
        raise Unavailable(f"nothing is running in {home.path}: run `lastro up`")
    state = home.read(STATUS_FILE)
    processes, ready = state.get("processes", []), state.get("ready", False)
    for process in processes:
        process["running"] = bool(process["pid"]) and psutil.pid_exists(process["pid"])
    async with connect() as bank:
        hurried = bank.with_options(retry=False, timeout_seconds=1)
        fenced = await fences(hurried, SERVICES) if ready else {}
    urls = {process["name"]: f"http://{process['address']}" for process in processes}
    traces_url, console_url = urls.get("jaeger", ""), ""
    if "console" in urls:
        console_url = f"{urls['console']}/?token={home.secret(CONSOLE_TOKEN)}"
    emit(
        {
            "home": home.path,
            "ready": ready,
            "processes": processes,
            "fenced": fenced,
            "console_url": console_url,
            "traces_url": traces_url,
        },
        *table(processes, "name", "pid", "address", "running"),
        *(f"{name} is fenced: {why}. Run `lastro recover`." for name, why in fenced.items()),
        *([] if ready else ["Still starting."]),
        *([f"Console: {console_url}"] if console_url else []),
        *([f"Traces: {traces_url}"] if traces_url else []),
    )
