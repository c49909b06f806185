"""What a request shows about the program that sent it."""

from dataclasses import dataclass

from proxy.conversation.items import Kind
from proxy.http import Connection
from proxy.wire.request import Request

TEMPORARY = ("temporary:", "local:")  # how the id of such a chat begins
_OWN_TOOLS = {"get_current_timestamp", "calculate_timestamp"}
_TASK_PROMPTS = ("You are a title generator", "You are a context summarization agent")
_RETRIEVAL_TEMPLATE = "### Task:\nRespond to the user query"
_CODEX_COMPACTION = "You are performing a CONTEXT CHECKPOINT COMPACTION"


@dataclass(frozen=True)
class Client:
    is_open_webui: bool = False
    is_task: bool = False  # the program's own call, for a title or tags, and no turn of the chat
    is_temporary: bool = False  # the user asked that this chat not be kept
    wants_memory: bool = True
    may_be_open_webui: bool = False  # with its headers and tools off, only its HTTP library gives it away
    is_page: bool = False  # Open WebUI's chat page, and not a caller of its API


def client_of(connection: Connection, request: Request) -> Client:
    stated, agent = connection.header(b"x-context-client").lower(), connection.header(b"user-agent")
    page_chat = connection.header(b"x-openwebui-chat-id")
    chats, is_page = (
        (page_chat, connection.header(b"x-context-conversation")),
        bool(page_chat) or _has_own_tools(request),
    )
    declines_memory = connection.header(b"x-context-memory").lower() in ("off", "false", "0", "no")
    if stated:
        is_open_webui = "".join(filter(str.isalpha, stated)) == "openwebui"
    else:
        is_open_webui = is_page or any(name.startswith(b"x-openwebui-") for name in connection.headers)
    return Client(
        is_open_webui=is_open_webui,
        may_be_open_webui=is_open_webui or (not stated and agent.startswith("Python/") and " aiohttp/" in agent),
        is_page=is_page,
        is_task=bool(connection.header(b"x-task") or connection.header(b"x-context-task")) or _reads_as_task(request),
        is_temporary=any(chat.startswith(TEMPORARY) for chat in chats),
        # Other people write in a channel, and read its answers.
        wants_memory=not declines_memory and not any(chat.startswith("channel:") for chat in chats),
    )


def _has_own_tools(request: Request) -> bool:
    tools = request.body.get("tools")
    declared = (
        (tool.get("function", tool) for tool in tools if isinstance(tool, dict)) if isinstance(tools, list) else ()
    )
    return {str(tool.get("name")) for tool in declared if isinstance(tool, dict)} >= _OWN_TOOLS


def _reads_as_task(request: Request) -> bool:
    sent = request.conversation.sent
    if not sent:
        return False
    prompt, last = request.instructions or sent[0], sent[-1].text
    if prompt.kind is Kind.SYSTEM and prompt.text.startswith(_TASK_PROMPTS):
        return True
    # People's own prompts, and a real turn with retrieved documents, may open like Open WebUI's tasks.
    is_one_off = len(request.conversation) == 1 and not request.body.get("stream")
    is_template = is_one_off and last.startswith("### Task:\n") and not last.startswith(_RETRIEVAL_TEMPLATE)
    return sent[-1].kind is Kind.USER and (is_template or last.startswith(_CODEX_COMPACTION))
