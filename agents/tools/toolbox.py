"""What an architecture is given to work with."""

from langchain_core.tools import BaseTool


class Toolbox(list[BaseTool]):
    """A list of LangChain tools, for an agent that chooses among them.

    Each kind of suite subclasses it with the same abilities as methods, for a graph that fixes the order.
    """

    # What the job is and the form of a good answer.
    task = "Answer the question."
    # How the tools are meant to be used: the rules that a fixed graph has in its wiring.
    procedure = ""
