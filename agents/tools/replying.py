"""The call that writes a reply. Every architecture makes it here, so all get the suite's instructions and schema."""

import json
from collections.abc import Sequence
from typing import Any

from jsonschema.validators import validator_for
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from bakeoff.agents.models.replies import Model, after_thinking
from bakeoff.agents.runtime.attachments import user_message
from bakeoff.agents.runtime.context import current
from bakeoff.agents.runtime.values import parsed


def with_files(text: str) -> HumanMessage:
    """The text, with the question's images and PDFs."""
    return user_message(text, current().files)


def instructed(messages: Sequence[BaseMessage], *, final: bool = True) -> list[BaseMessage]:
    """The messages with the suite's instructions in the system message and, for a `final` reply, its schema."""
    context = current()
    added = [context.instructions]
    # Some providers hold a reply to a schema without showing it to the model, and others cannot.
    if final and context.reply_schema:
        added.append(
            f"Reply with JSON that fits this schema: {json.dumps(context.reply_schema, ensure_ascii=False)}"
        )
    if not any(added):
        return list(messages)
    own = [message.text for message in messages if isinstance(message, SystemMessage)]
    rest = [message for message in messages if not isinstance(message, SystemMessage)]
    return [SystemMessage("\n\n".join(filter(None, [*own, *added]))), *rest]


async def write_reply(model: Model, messages: Sequence[BaseMessage]) -> AIMessage:
    """Ask the model for the reply, through the provider's structured output if the suite has a schema."""
    schema = current().reply_schema
    held: dict[str, Any] = {"reply_schema": schema} if schema else {}
    return await model.ainvoke(instructed(messages), **held)


async def held_to_schema(model: Model, reply: AIMessage) -> AIMessage:
    """Write the reply again if it does not fit. A schema in the first call could stop it from calling tools."""
    context = current()
    schema, draft = context.reply_schema, after_thinking(reply.text)
    if not schema or reply.tool_calls or reply.invalid_tool_calls or not context.can_afford(1):
        return reply
    if validator_for(schema)(schema).is_valid(parsed(draft)):
        return reply
    asked = [
        with_files(context.asked),
        AIMessage(draft or "(nothing)"),
        HumanMessage("Give that reply as JSON."),
    ]
    return await write_reply(model, asked)
