"""A support agent on LangGraph. Claude looks things up and replies, and GPT shortens the reply."""

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def days_since_purchase(order: str) -> int:
    """Look up how old an order is."""
    return 45


writer = ChatAnthropic(model="claude-sonnet-5-5").bind_tools([days_since_purchase])
editor = ChatOpenAI(model="gpt-5-mini")

builder = StateGraph(MessagesState)
builder.add_node("write", lambda state: {"messages": writer.invoke(state["messages"])})
builder.add_node("tools", ToolNode([days_since_purchase]))
builder.add_node("edit", lambda state: {"messages": editor.invoke(f"Shorten: {state['messages'][-1].text}")})
builder.add_edge(START, "write")
builder.add_conditional_edges("write", tools_condition, {"tools": "tools", "__end__": "edit"})
builder.add_edge("tools", "write")
graph = builder.compile()


def answer(question: str) -> str:
    messages = [("system", "You answer customers of a bicycle shop."), ("user", question)]
    return graph.invoke({"messages": messages})["messages"][-1].text
