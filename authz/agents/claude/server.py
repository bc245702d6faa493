"""The authorizer's process. It takes the path of its configuration, and answers each JSON line with one.

The seat starts it and alone holds its pipes. It ends when they close.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from authz.agents.claude.conversation import Conversation, fault
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.live_dependencies import live_dependencies
from authz.agents.claude.messages import MESSAGE, Hello
from authz.agents.deployment import Deployment
from authz.policy import CANARY_FILE
from chain.errors import InputError
from chain.trace import Call
from chain.versions import Version

#: The seat starts each line with this; seat/pipe.js says why.
_MARK = b"!"


def reply_line(line: bytes, conversation: Conversation) -> bytes:
    try:
        # pydantic's own parser refuses half a surrogate pair, which a tool's input may hold.
        message = MESSAGE.validate_python(json.loads(line.removeprefix(_MARK)), strict=True)
        reply = json.dumps(conversation.reply_to(message), allow_nan=False)
    except (ValueError, RecursionError) as error:
        reply = json.dumps(fault(error))
    return f"{reply}\n".encode()


def serve(lines: Iterable[bytes], replies: BinaryIO, conversation: Conversation) -> None:
    for line in lines:
        replies.write(reply_line(line, conversation))
        replies.flush()
    conversation.close()


def conversation_for(config_file: str) -> Conversation:
    def connect(hello: Hello) -> Dependencies:
        version = Version.find(hello.get("version", ""))
        return live_dependencies(Deployment(config_file, hello["project"], version=version))

    return Conversation(connect)


def warm_up(config_file: str) -> None:
    """Load the shell reader and Cedar while the person is still typing. A fault shows at the first call."""
    call = Call("Bash", {"command": f"touch {CANARY_FILE}"})
    with suppress(InputError, OSError):
        Deployment(config_file, "/").policies.now().votes(call)


def _warming(lines: BinaryIO, config_file: str, conversation: Conversation) -> Iterator[bytes]:
    """The session's start waits for each reply until the mods have loaded, so the warm-up comes after."""
    for line in lines:
        yield line
        if not (conversation.authorizer and conversation.authorizer.state.is_loading):
            break
    warm_up(config_file)
    yield from lines


def main(config_file: str) -> None:
    conversation = conversation_for(config_file)
    with suppress(BrokenPipeError, KeyboardInterrupt):
        serve(_warming(sys.stdin.buffer, config_file, conversation), sys.stdout.buffer, conversation)


if __name__ == "__main__":
    main(sys.argv[1])
