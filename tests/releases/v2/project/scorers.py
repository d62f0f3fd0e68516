"""A user's own scorer."""

import json
import zlib


def checksum(question, references, tags, answer, trajectory, documents):
    """Differs if anything that a scorer is given differs."""
    facts = json.dumps([question, references, tags, answer, trajectory, documents])
    return zlib.crc32(facts.encode()) % 10_000 / 10_000
