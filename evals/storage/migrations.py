"""The store's schema. Append a migration; never edit one that has been released."""

import sqlite3
from pathlib import Path

from bakeoff.agents.runtime.errors import InputError
from bakeoff.evals.storage.text_traces import upgrade_packed

MIGRATIONS = (
    """
    CREATE TABLE suites (
        hash TEXT PRIMARY KEY,
        head BLOB NOT NULL,
        documents BLOB NOT NULL
    );
    CREATE TABLE experiments (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        created TEXT NOT NULL,
        owner TEXT NOT NULL,
        suite TEXT NOT NULL,
        suite_hash TEXT NOT NULL REFERENCES suites,
        plan TEXT,
        provenance TEXT NOT NULL,
        state TEXT NOT NULL,
        message TEXT NOT NULL DEFAULT '',
        total INTEGER NOT NULL,
        done INTEGER NOT NULL DEFAULT 0,
        spent_usd REAL NOT NULL DEFAULT 0,
        activity TEXT NOT NULL DEFAULT '{}',
        revision INTEGER NOT NULL DEFAULT 0,
        stop_requested INTEGER NOT NULL DEFAULT 0,
        case_ids TEXT NOT NULL
    );
    CREATE TABLE trials (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        model TEXT NOT NULL,
        architecture TEXT NOT NULL,
        case_id TEXT NOT NULL,
        replicate INTEGER NOT NULL,
        status TEXT NOT NULL,
        trajectory TEXT NOT NULL,
        started_at REAL,
        latency_s REAL,
        wait_s REAL,
        scoring_s REAL,
        model_calls INTEGER,
        input_tokens INTEGER,
        output_tokens INTEGER,
        cached_tokens INTEGER,
        reasoning_tokens INTEGER,
        cost_usd REAL,
        judge_cost_usd REAL,
        repeats INTEGER,
        failed_calls INTEGER,
        unreadable INTEGER,
        cause TEXT NOT NULL,
        expected TEXT NOT NULL,
        chosen TEXT NOT NULL,
        scores TEXT NOT NULL,
        answer_scorer TEXT NOT NULL,
        timings TEXT NOT NULL,
        answer TEXT NOT NULL,
        error TEXT NOT NULL,
        UNIQUE (experiment_id, model, architecture, case_id, replicate)
    );
    CREATE INDEX trials_in_order ON trials (experiment_id, id);
    CREATE TABLE traces (
        trial_id INTEGER PRIMARY KEY REFERENCES trials ON DELETE CASCADE,
        trace BLOB NOT NULL
    );
    CREATE TABLE scores (
        id INTEGER PRIMARY KEY,
        trial_id INTEGER NOT NULL REFERENCES trials ON DELETE CASCADE,
        name TEXT NOT NULL,
        value REAL,
        reason TEXT NOT NULL,
        scorer TEXT NOT NULL,
        parts TEXT NOT NULL
    );
    CREATE INDEX scores_by_trial ON scores (trial_id);
    CREATE TABLE searches (
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        query TEXT NOT NULL,
        found TEXT NOT NULL,
        PRIMARY KEY (experiment_id, query)
    );
    CREATE TABLE loans (
        owner TEXT PRIMARY KEY,
        spent_usd REAL NOT NULL
    )
    """,
    """
    CREATE TABLE verdicts (
        key TEXT PRIMARY KEY,
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        value REAL NOT NULL,
        reason TEXT NOT NULL
    )
    """,
    """
    CREATE TABLE drawn (
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        item TEXT NOT NULL,
        holder TEXT NOT NULL DEFAULT '',
        held_until REAL NOT NULL DEFAULT 0,
        PRIMARY KEY (experiment_id, item)
    );
    CREATE TABLE marks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        item TEXT NOT NULL,
        label REAL,
        reviewer TEXT NOT NULL,
        sheet TEXT NOT NULL,
        created TEXT NOT NULL,
        UNIQUE (experiment_id, item, reviewer)
    )
    """,
    """
    CREATE TABLE improvements (
        id TEXT PRIMARY KEY,
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        record TEXT NOT NULL
    )
    """,
    """
    UPDATE traces SET trace = trace_with_values(trace);
    ALTER TABLE trials ADD COLUMN cost_estimate_usd REAL
    """,
    """
    CREATE TABLE spending (
        payer TEXT NOT NULL,
        role TEXT NOT NULL,
        usd REAL NOT NULL,
        estimated_usd REAL NOT NULL,
        PRIMARY KEY (payer, role)
    );
    CREATE TABLE holds (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        holder TEXT NOT NULL,
        payer TEXT NOT NULL,
        role TEXT NOT NULL,
        borrower TEXT NOT NULL,
        usd REAL NOT NULL
    );
    INSERT INTO spending SELECT id, 'earlier', spent_usd, 0 FROM experiments WHERE spent_usd > 0;
    INSERT INTO spending SELECT id, 'teacher', coalesce(json_extract(record, '$.teaching.usd'), 0), 0 FROM improvements;
    ALTER TABLE experiments DROP COLUMN spent_usd
    """,
    # Runs from before these had to be asked for were told what they would do, and may go on as they began.
    """
    UPDATE experiments SET plan = json_set(plan, '$.allow_code', json('true'))
        WHERE json_extract(provenance, '$.conditions') LIKE '%the MCP server: %';
    UPDATE experiments SET plan = json_set(plan, '$.unprotected', json('true'))
        WHERE json_extract(provenance, '$.conditions') LIKE '%The code is NOT isolated%'
    """,
    # 0.1.0 recorded one version of each architecture's code and each model's endpoint, in other fields.
    """
    UPDATE experiments SET provenance = json_set(provenance, '$.versions', json((
        SELECT json_group_object(fact, json_array(json_array(version, 0))) FROM (
            SELECT 'code of ' || key AS fact, value AS version FROM json_each(provenance, '$.code')
            UNION ALL
            SELECT 'endpoint of ' || key, json_extract(value, '$.endpoint') FROM json_each(provenance, '$.sent')
        )
    )))
    WHERE json_extract(provenance, '$.versions') IS NULL
    """,
    # An earlier log's answers can be traced to their files only if the files did not overlap.
    """
    ALTER TABLE trials ADD COLUMN metadata TEXT;
    ALTER TABLE trials ADD COLUMN log_file INTEGER;
    ALTER TABLE trials ADD COLUMN log_key TEXT NOT NULL DEFAULT '';
    CREATE TABLE logged_calls (
        experiment_id TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE,
        trace TEXT NOT NULL,
        thread TEXT NOT NULL,
        began REAL NOT NULL,
        ended REAL NOT NULL,
        left_out TEXT NOT NULL,
        calls BLOB NOT NULL,
        PRIMARY KEY (experiment_id, trace)
    );
    WITH files AS (
        SELECT experiments.id AS experiment_id, done, key AS file,
            sum(json_extract(value, '$.answers')) OVER (PARTITION BY experiments.id ORDER BY key) AS so_far,
            sum(json_extract(value, '$.answers')) OVER (PARTITION BY experiments.id) AS answers
        FROM experiments, json_each(provenance, '$.logs')
    ), numbered AS (
        SELECT id, experiment_id, row_number() OVER (PARTITION BY experiment_id ORDER BY id) AS number
        FROM trials WHERE experiment_id IN (SELECT experiment_id FROM files)
    )
    UPDATE trials SET log_file = placed.file FROM (
        SELECT id, min(file) AS file FROM numbered JOIN files USING (experiment_id)
        WHERE number <= so_far AND answers = done GROUP BY id
    ) AS placed WHERE placed.id = trials.id
    """,
)


def migrate(connection: sqlite3.Connection, path: Path, up_to: int | None = None) -> None:
    """Bring a store up to date. Its version is read first, so that a newer store is left untouched."""
    if _version(connection) > len(MIGRATIONS):
        raise InputError(
            f"{path} was written by a newer Bakeoff. Upgrade, or set BAKEOFF_HOME to another folder."
        )
    connection.execute("PRAGMA journal_mode = WAL")
    connection.create_function("trace_with_values", 1, upgrade_packed)
    while (version := _version(connection)) < (len(MIGRATIONS) if up_to is None else up_to):
        connection.executescript(
            f"BEGIN IMMEDIATE; {MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT"
        )


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
