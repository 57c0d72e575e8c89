"""The commands that bring history in and take it out."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Annotated, get_args

from typer import Argument, BadParameter, Option

import memory_plugins as mp
from memory_plugins._cli import output
from memory_plugins._cli.options import (
    BaseUrl,
    DryRun,
    Json,
    Model,
    StoreAndEmbedder,
    StoreOptions,
    chat_model,
)
from memory_plugins._cli.output import count
from memory_plugins._transfer.report import ExportFormat, ImportFormat, ImportReport
from memory_plugins._types.errors import NotFoundError

_FORMATS = ", ".join(get_args(ImportFormat))


def import_(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", exists=True, help="JSON, JSONL, a zip archive or a folder."),
    ],
    user: Annotated[
        str | None, Option(metavar="ID", help="Whose history it is, unless the file says.")
    ] = None,
    shared: Annotated[
        str | None, Option(metavar="NAME", help="Import into this shared memory instead.")
    ] = None,
    format: Annotated[
        ImportFormat | None,
        Option(metavar="NAME", help=f"Recognised by the file's keys, or one of: {_FORMATS}."),
    ] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Put on every record. Repeatable.")
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="Also summarise it and, with an LLM, extract facts.")
    ] = False,
    dry_run: DryRun = False,
    model: Model = None,
    base_url: BaseUrl = None,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Import chats from ChatGPT, Claude, LangChain, LlamaIndex, mem0 and others."""
    if (model or base_url) and not learn:
        raise BadParameter("an LLM is used only with --learn.")
    llm = None if dry_run else chat_model(model, base_url)
    with ExitStack() as stack:
        try:
            memory = store.open(embeds=not dry_run, create=not dry_run, llm=llm)
        except NotFoundError:  # A dry run must not make the store.
            scratch = StoreAndEmbedder(stack.enter_context(TemporaryDirectory()), store.agent)
            memory = scratch.open(create=True)
        try:
            report = mp.import_history(
                stack.enter_context(memory),
                files,
                user_id=user,
                shared=shared,
                format=format,
                tags=tags,
                learn=learn,
                dry_run=dry_run,
                progress=True,
            )
        except KeyboardInterrupt:
            output.warn("what was stored is kept. Run the same command to go on.", "Interrupted")
            raise
    if json:
        output.print_json(report)
    else:
        _show(report, learn, dry_run)
    output.fail_on(report.failed)


def _show(report: ImportReport, learn: bool, dry_run: bool) -> None:
    source = ", ".join(report.formats)
    if report.conversations:
        source = f"{count(report.conversations, 'conversation')} ({source})"
    else:
        source = f"a {source} export"
    verb = "Would import" if dry_run else "Imported"
    output.say(f"{verb} {count(report.imported, 'record')} from {source}.", "bold")
    left_out = {"already stored": report.already_stored} | report.skipped
    if any(left_out.values()):
        output.say("Skipped:")
    for reason, number in left_out.items():
        if number:
            output.say(f"{number:>9,}  {reason}")
    calls = count(report.llm_calls, "LLM call")
    if not learn:
        hint = " To summarise these turns and extract facts, add --learn."
        output.say("No LLM calls." + ("" if report.formats == ["mem0"] else hint), "dim")
    elif dry_run:
        output.say(f"With a model, learning would take about {calls}.")
    else:
        output.say(f"Learning took {calls}.")
    for warning in report.warnings:
        output.warn(warning)


def export(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="The file to write or replace, or - for standard output."),
    ],
    user: Annotated[
        str | None, Option(metavar="ID", help="Only this user. By default, everyone.")
    ] = None,
    shared: Annotated[str | None, Option(metavar="NAME", help="Only this shared memory.")] = None,
    format: Annotated[
        ExportFormat,
        Option(metavar="NAME", help="Or kura (its conversation dump), or kura-summaries."),
    ] = "memory-plugins",
    *,
    store: StoreOptions,
    json: Json = False,
) -> None:
    """Write a user's memory, or the whole agent's, to a file."""
    with store.open() as memory:
        write = partial(mp.export_history, memory, user_id=user, shared=shared, format=format)
        if str(file) == "-":
            with TemporaryDirectory() as folder:
                write(draft := Path(folder, "export"))
                with draft.open("rb") as written:
                    return copyfileobj(written, sys.stdout.buffer)
        number = write(file)
    if json:
        return output.print_json({"exported": number})
    noun = "record" if format == "memory-plugins" else "conversation"
    return output.say(f"Exported {count(number, noun)} to {file}.")
