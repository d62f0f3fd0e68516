"""Google's generateContent, for the scripted server."""

import json

PATH = ":generateContent"


def _text(content):
    return "".join(part.get("text", "") for part in content["parts"] if not part.get("thought"))


def _result(response):
    output = response.get("output", response)
    return output if isinstance(output, str) else json.dumps(output)


def as_chat(path, body):
    system = body.get("systemInstruction")
    messages = [{"role": "system", "content": _text(system)}] if system else []
    for content in body["contents"]:
        results = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
        messages += [{"role": "tool", "content": _result(result["response"])} for result in results]
        if not results:
            role = "assistant" if content["role"] == "model" else "user"
            messages.append({"role": role, "content": _text(content)})
    config = body.get("generationConfig", {})
    return {
        "model": path.partition("/models/")[2].partition(PATH)[0],
        "messages": messages,
        "tools": [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]],
        "format": config.get("responseJsonSchema"),
        "temperature": config.get("temperature"),
        "max_output_tokens": config.get("maxOutputTokens"),
    }


def reply(request, turn):
    parts = [{"text": turn.text}] if turn.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in turn.calls]
    if turn.thought:
        parts[-1]["thoughtSignature"] = "c2lnbmVk"
        parts.insert(0, {"text": turn.thought, "thought": True})
    ending = {"stop": "STOP", "length": "MAX_TOKENS"}.get(turn.finish, turn.finish)
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": ending}],
        "modelVersion": request.model,
        # Thinking is counted beside the output, not in it.
        "usageMetadata": {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 20,
            "candidatesTokenCount": 6,
            "thoughtsTokenCount": 4,
            "totalTokenCount": 110,
        },
    }
