"""Anthropic's Messages API, for the scripted server."""

PATH = "/v1/messages"


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content):
    return "".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def as_chat(path, body):
    messages = [{"role": "system", "content": _text(body["system"])}] if "system" in body else []
    for message in body["messages"]:
        results = [block for block in _blocks(message["content"]) if block["type"] == "tool_result"]
        messages += [{"role": "tool", "content": _text(block["content"])} for block in results]
        if _text(message["content"]) or not results:
            messages.append({"role": message["role"], "content": _text(message["content"])})
    schema = body.get("output_config", {}).get("format", {}).get("schema")
    return {**body, "messages": messages, "format": schema}


def reply(request, turn):
    content = (
        [{"type": "thinking", "thinking": turn.thought, "signature": "c2lnbmVk"}] if turn.thought else []
    )
    if turn.text:
        content.append({"type": "text", "text": turn.text})
    for number, (name, arguments) in enumerate(turn.calls):
        id = f"toolu_{len(request.messages)}_{number}"
        content.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
    ending = {"stop": "tool_use" if turn.calls else "end_turn", "length": "max_tokens"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": ending.get(turn.finish, turn.finish),
        # Cached tokens are counted beside the input, not in it.
        "usage": {"input_tokens": 80, "cache_read_input_tokens": 20, "output_tokens": 10},
    }
