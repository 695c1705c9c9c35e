"""Commands as data, tables for answers and best scripts, and the purpose of each run."""

import json
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import context, op
from packaging.version import Version

from torchbisect.runners.common.hashing import content_hash

revision = "0009"
down_revision = "0008"

Json = dict[str, Any]
_PURPOSES = {"TORCHBISECT_BACKEND": "backend", "TORCHBISECT_MIX": "mix"}
_MEASURED = "TORCHBISECT_MEASURE"
_LISTS = {"with", "env", "interpreter", "writable", "skip"}
_NUMBERS = {"timeout", "tolerance"}
_SWITCHES = {"build", "fresh", "refresh", "cold", "any_failure", "steady"}
_IN_THE_REQUEST = {"good", "bad", "package", "torch", "nightly_package", "until", "skip", "match"}
_IN_THE_REQUEST |= {"any_failure", "steady", "budget", "good_env", "bad_env"}


def upgrade() -> None:
    answer = op.create_table(
        "answer",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("project", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("repro", sa.String(), nullable=False),
        sa.Column("answer", sa.JSON(), nullable=False),
        sa.Column("updated", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["project.name"], name="fk_answer_project"),
        sa.PrimaryKeyConstraint("id", name="pk_answer"),
    )
    op.create_index("ix_answer_repro", "answer", ["repro"])
    # Both databases do this in place. A batch would copy the table, to which others refer.
    op.execute('ALTER TABLE job RENAME COLUMN "order" TO spec')
    job_ids = _upgrade_jobs(answer)
    op.execute("ALTER TABLE job DROP COLUMN answer")
    _upgrade_bisections(job_ids)
    _add_purposes()
    _move_best_scripts(context.config.attributes["home"] / "shrinks")


def _add_purposes() -> None:
    """Made-up names among a result's variables have said why it was run."""
    op.add_column(
        "result", sa.Column("purpose", sa.String(), nullable=False, server_default="plain")
    )
    op.add_column(
        "result", sa.Column("is_measured", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    names = sa.column("variable_names", sa.JSON())
    result = sa.table("result", names, sa.column("purpose"), sa.column("is_measured"))
    text, connection = sa.cast(names, sa.Text()), op.get_bind()
    for listed in connection.scalars(
        sa.select(text).where(text.like("%TORCHBISECT_%")).distinct()
    ).all():
        marked = json.loads(listed)
        values = {
            "variable_names": [name for name in marked if name not in (*_PURPOSES, _MEASURED)],
            "purpose": next((_PURPOSES[name] for name in marked if name in _PURPOSES), "plain"),
            "is_measured": _MEASURED in marked,
        }
        connection.execute(result.update().where(text == listed).values(values))


def _move_best_scripts(folder: Path) -> None:
    table = op.create_table(
        "best_script",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_best_script"),
    )
    for path in folder.glob("*.json"):
        with suppress(ValueError):  # a file that cannot be read has counted as missing
            op.get_bind().execute(
                table.insert().values(key=path.stem, **json.loads(path.read_bytes()))
            )


def _upgrade_jobs(answers: sa.Table) -> set[Any]:
    job = sa.table(
        "job",
        sa.column("id", sa.Uuid()),
        sa.column("project"),
        sa.column("kind"),
        sa.column("spec", sa.JSON()),
        sa.column("answer", sa.JSON()),
        sa.column("updated", sa.DateTime(timezone=True)),
    )
    connection = op.get_bind()
    rows = connection.execute(sa.select(job)).all()
    for row in rows:
        spec: Json = {"bisection_id": None, **row.spec}
        spec["new_builds"] = spec.pop("news", [])
        spec["auto"] = spec.get("auto", False) and spec["device"] == "cuda"
        for repro in spec["repros"]:
            repro["is_strangers"] = repro.pop("foreign")
        connection.execute(job.update().where(job.c.id == row.id).values(spec=spec))
        if row.answer:
            answer = row.answer | {"id": str(row.id), "status": "done"}
            if "bisection" in answer:
                _upgrade_bisection(answer["bisection"])
            about = {"project": row.project, "kind": row.kind, "repro": spec["repros"][0]["name"]}
            connection.execute(
                answers.insert().values(id=row.id, answer=answer, updated=row.updated, **about)
            )
    return {row.id for row in rows}


def _upgrade_bisections(job_ids: set[Any]) -> None:
    table = sa.table(
        "bisection", sa.column("id", sa.Uuid()), sa.column("status"), sa.column("answer", sa.JSON())
    )
    connection = op.get_bind()
    for key in connection.scalars(sa.select(table.c.id)).all():
        answer = connection.scalar(sa.select(table.c.answer).where(table.c.id == key))
        _upgrade_bisection(answer)
        if key not in job_ids and answer["status"] in ("running", "cancelled"):
            answer["stopped"] = "killed" if answer["status"] == "running" else "interrupted"
            answer["status"], answer["resume"] = "cancelled", answer["command"]
        change = table.update().where(table.c.id == key)
        connection.execute(change.values(answer=answer, status=answer["status"]))


def _upgrade_bisection(answer: Json) -> None:
    answer["conclusion"] = answer.pop("summary", "")
    answer["invocation"] = invocation = _invocation(answer.get("command", ""))
    if not answer.get("conditions_hash") and "env" not in invocation["flags"]:
        answer["conditions_hash"] = content_hash(answer["id"], answer.get("setting", ""), {})
    tested = [*answer.get("tested", []), *answer.get("newest", [])]
    for change in answer["changes"]:
        tested += [change["before"], change["after"]]
        tested += [each for rung in change["rungs"] for each in rung["tested"]]
        _upgrade_change(change)
    for each in tested:
        each["verdict"] = each.get("verdict") or _verdict(each["outcome"])
    _upgrade_ladder(answer.get("ladder", []), {each["result_id"]: each for each in tested})


def _upgrade_change(change: Json) -> None:
    if change.get("untested") is None:
        change["untested"] = _untested(change)
    if change.get("cures") is None:
        change["cures"] = []
        for rung in change["rungs"]:
            if rung["rung"] == "lines" and change.get("lines"):
                rung["stopped"] = "budget"  # so that `workaround` searches the lines again


def _upgrade_ladder(ladder: list[Json], by_result: dict[str, Json]) -> None:
    for step in ladder:
        step["tested"] = [_tested(mark, step["rung"], by_result) for mark in step.pop("marks")]
        said = step.pop("said")
        if step["status"] == "skipped":
            step["reason"] = said.removeprefix("skipped, since ")
        elif said:
            ends, _, cost = said.partition(", ")
            step["before"], _, step["after"] = ends.partition(" to ")
            if cost:  # such as "136 runs in 230 s"
                step["runs"], step["seconds"] = int(cost.split()[0]), float(cost.split()[-2])


def _invocation(command: str) -> Json:
    words = shlex.split(command)[2:]
    project_command = None
    if words[:1] == ["--project"]:
        end = words.index("--")
        words, project_command = words[1:end], words[end + 1 :]
    flags: Json = {}
    rest = iter(words[1:])
    for word in rest:
        flag, has_value, value = word.partition("=")
        name = flag.removeprefix("--").replace("-", "_")
        if name in _SWITCHES:
            flags[name] = True
            continue
        value = value if has_value else next(rest, "")
        if name in _LISTS:
            flags.setdefault(name, []).append(value)
        else:
            flags[name] = float(value) if name in _NUMBERS else value
    flags = {name: value for name, value in flags.items() if name not in _IN_THE_REQUEST}
    return {"names": words[:1], "flags": flags, "project_command": project_command}


def _untested(change: Json) -> list[str]:
    """A note lists them. Where nightlies narrowed the range there is none, and minors must do."""
    start = "These releases in between have no usable result: "
    for note in change.get("notes", []):
        if note.startswith(start):
            return list(note.removeprefix(start).removesuffix(".").split(", "))
    releases = change["rungs"][0]
    if (change["before"]["version"], change["after"]["version"]) == (
        releases["before"],
        releases["after"],
    ):
        return []
    old, new = Version(releases["before"]), Version(releases["after"])
    return [f"{old.major}.{minor}" for minor in range(old.minor + 1, new.minor)]


def _verdict(outcome: str) -> str:
    if outcome in ("skip", "error"):
        return "unknown"
    return "good" if outcome == "pass" else "bad"


def _tested(mark: Json, rung: str, by_result: dict[str, Json]) -> Json:
    """A bisection that was cut short has no other record of the builds in its ladder."""
    verdict = mark.get("verdict") or _verdict(mark["outcome"])
    nothing_known = dict.fromkeys(["commit", "signature", "graphs", "graph_breaks"])
    least = {"kind": rung, "compiled_nothing": False, "runs": 1, "failures": int(verdict == "bad")}
    return by_result.get(mark["result_id"], nothing_known | least) | mark | {"verdict": verdict}
