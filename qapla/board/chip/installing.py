"""Gets the right firmware onto a board, and does nothing if it is there already."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import qapla.board  # as a whole, because it imports this package in turn
from qapla.board.chip import flasher, ports
from qapla.board.chip.build import Image, Say, build_image
from qapla.board.chip.choose import best_profile, check_profile, suits
from qapla.board.chip.display import Display
from qapla.board.chip.dump import stored_region
from qapla.board.chip.esp_idf import idf_command
from qapla.board.chip.project import firmware_name, same_but_for_settings
from qapla.board.errors import NoAnswer
from qapla.board.results import Status
from qapla.errors import QaplaError
from qapla.export import PROFILES, Export
from qapla.export.profiles import find_profile
from qapla.progress import say as say_on_stderr

ASK_SECONDS = 10.0  # a board is silent during a pass and an update, seconds for a large model
BOOT_SECONDS = 30.0  # a first boot reads the whole partition, to be sure that it is blank


@dataclass(frozen=True)
class Installed:
    port: str  # native USB may come back from a reset under another name
    export: Export
    firmware: str
    flashed: bool


def install(
    port: str,
    export_for: Callable[[str], Export],
    profile: str | None = None,
    display: Display | None = None,
    *,
    any_settings: bool = False,
    overwrite: bool = False,
    force: bool = False,
    say: Say = say_on_stderr,
) -> Installed:
    """Check the chip, build for it, flash it and see that it starts. Checkpoints are kept.

    `export_for` writes the headers for a profile. `any_settings` is for a caller that will start a
    run itself: firmware that differs only in steps, seed or rates is then good enough. `overwrite`
    allows what would lose or displace the stored run. `force` flashes whatever the board has now,
    and takes `profile`'s word for the PSRAM.
    """
    port = ports.find_port(port)
    display = display or Display()
    profile = find_profile(profile).name if profile else None
    running = _ask(port)
    present = running.profile if running and running.profile in PROFILES else None

    export = None
    if running and present and profile in (None, present) and not force:
        export = export_for(present)
        wanted = firmware_name(export, display)
        if running.firmware == wanted or (
            any_settings and same_but_for_settings(running.firmware, wanted)
        ):
            say(f"The board on {port} has this firmware already.")
            return Installed(port, export, running.firmware, flashed=False)
        if any_settings and not overwrite:
            _refuse_to_strand_run(port, running, export)

    idf_command()  # refuse now, before the chip has been reset
    serial = ports.serial_number(port)
    chip = flasher.inspect_chip(port)
    chosen = _choose_profile(chip, profile, present, force)
    say(f"The ESP32-S3 on {port} has {chip}: using the profile {chosen}.")
    if export is None or chosen != present:
        export = export_for(chosen)
    image = build_image(export, display, say=say)

    port = ports.present_name(port, serial)
    if chosen != present:
        _clear_moved_storage(port, image, overwrite, say)
    say(f"Flashing {image.app_bytes:,} bytes.")
    flasher.write_flash(port, image.parts)
    port, status = _await_boot(port, serial)
    if status.firmware != image.firmware:
        raise QaplaError(
            f"The board on {port} was flashed with {image.firmware}, but runs {status.firmware}.\n"
            "Press its RESET (EN) button and try again."
        )
    for note in status.notes:
        say(note)
    return Installed(port, export, image.firmware, flashed=True)


def _refuse_to_strand_run(port: str, running: Status, export: Export) -> None:
    """The board would refuse the new run anyway, but only once flashing had stopped this one."""
    run = running.lines["run"]
    if run.get("replaceable") == "0" and not export.layout.sha256.startswith(run.get("layout", "")):
        raise QaplaError(
            f"The board on {port} holds a run of another model, at step {running.step:,} of "
            f"{running.steps:,}, that has not been collected. Nothing was written.\n"
            "Collect it with `qapla pull` once it has finished, or replace it with --overwrite."
        )


def _choose_profile(chip: flasher.Chip, asked: str | None, present: str | None, force: bool) -> str:
    """Unless asked, stay with the board's present profile: its files then stay where they are."""
    if asked and asked != present:
        return check_profile(asked, chip, trust_psram=force).name
    if present and (asked or suits(PROFILES[present], chip)):
        return check_profile(present, chip, trust_psram=True).name
    return best_profile(chip).name


def _clear_moved_storage(port: str, image: Image, overwrite: bool, say: Say) -> None:
    old, new = stored_region(port), image.storage
    if old is None or new is None or old == new:
        return
    if not overwrite:
        raise QaplaError(
            f"The profile {image.profile} keeps its files elsewhere in flash than the board's "
            "present firmware, so the stored run would be lost. Nothing was written.\n"
            "Collect it with `qapla pull` if you want it, then flash with --overwrite."
        )
    say("Erasing the files' new place in flash.")
    flasher.erase_flash(port, new)


def _ask(port: str) -> Status | None:
    """The status of the firmware that is running, without a reset; None if it is not ours."""
    try:
        return _status(port)
    except ports.CannotOpen:
        raise
    except QaplaError:  # silence, or another version of the protocol
        return None


def _status(port: str) -> Status:
    with qapla.board.connect(port, patience=ASK_SECONDS) as board:
        return board.status()


def _await_boot(port: str, serial: str | None) -> tuple[str, Status]:
    try:
        return _poll(port, serial)
    except NoAnswer:
        if not flasher.leave_download_mode(ports.present_name(port, serial)):
            raise
    try:
        return _poll(port, serial)
    except NoAnswer:
        raise ports.stuck_in_download_mode(port) from None


def _poll(port: str, serial: str | None) -> tuple[str, Status]:
    """Any failure may pass: the port itself can be gone for a while after a reset."""
    deadline = time.monotonic() + BOOT_SECONDS
    while True:
        port = ports.present_name(port, serial)
        try:
            return port, _status(port)
        except QaplaError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.25)
