"""The floor: a loop on the bare openai SDK."""

import json
import sys

from openai import OpenAI

client = OpenAI(base_url=sys.argv[1], api_key="test-key")
schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
function = {"name": "lookup", "description": "Fetch a record.", "parameters": schema}
tools = [{"type": "function", "function": function}]
messages = [{"role": "user", "content": "Fetch the records."}]
while True:
    completion = client.chat.completions.create(model="test-model", messages=messages, tools=tools)
    reply = completion.choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply.model_dump(exclude_none=True))
    for call in reply.tool_calls:
        result = f"{json.loads(call.function.arguments)['n']} " + "x" * 2000
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)
