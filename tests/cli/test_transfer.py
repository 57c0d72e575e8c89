from pathlib import Path

from memory_plugins._memory import writing
from tests.support.openai_server import OpenAIServer, Refusal

CHATS = Path(__file__).parents[1] / "transcripts" / "files" / "chatgpt.json"
IMPORT = ("import", CHATS, "--user", "jane")


def test_import_says_what_it_took_and_skipped(run):
    first = run(*IMPORT)
    assert (first.status, first.err) == (0, "")
    assert first.out.startswith("Imported 5 records from 1 conversation (chatgpt).")
    assert "2  tool call or result" in first.out
    assert run(*IMPORT, "--json").json["already_stored"] == 5


def test_a_dry_run_gives_the_cost_and_makes_no_store(run, folder):
    assert "about 2 LLM calls" in run(*IMPORT, "--dry-run", "--learn").out
    assert not folder.exists()


def test_an_import_of_nothing_fails_with_the_cause(run, tmp_path):
    (tmp_path / "notes.txt").write_text("Dear diary")
    result = run("import", "notes.txt", "--user", "jane")
    assert (result.status, result.out) == (1, "")
    assert "notes.txt, line 1: not valid JSON" in result.err


def test_ctrl_c_says_how_to_go_on(run, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(writing, "add_turns", interrupt)
        result = run(*IMPORT)
    assert (result.status, "Run the same command" in result.err) == (130, True)
    assert run(*IMPORT, "--json").json["imported"] == 5


def test_learning_that_fails_is_an_error_and_is_retried(run):
    with OpenAIServer(Refusal(401)) as server:
        failed = run(*IMPORT, "--learn", "--model", "any", "--base-url", server.url)
    assert (failed.status, "API key" in failed.err) == (1, True)
    with OpenAIServer() as server:
        report = run(*IMPORT, "--learn", "--model", "any", "--base-url", server.url, "--json").json
    assert (report["already_stored"], report["llm_calls"]) == (5, 2)
    assert "A scripted summary." in run("list", "--user", "jane").out


def test_a_model_without_learn_is_a_mistake(run):
    assert run(*IMPORT, "--model", "any").status == 2


def test_an_agent_moves_to_another_store(run, seeded):
    assert run("export", "all.jsonl").out == "Exported 4 records to all.jsonl.\n"
    assert run("import", "all.jsonl", "--store", "new", "--json").json["imported"] == 4
    assert run("export", "-", "--store", "new").out == Path("all.jsonl").read_text("utf-8")
    listing = ("list", "--user", "jane", "--json")
    assert run(*listing, "--store", "new").json == run(*listing).json
