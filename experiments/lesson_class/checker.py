"""The rules that need reading. A judge applies them and must quote, code checks each quote, and code decides."""

from collections.abc import Sequence

from pytest_forklab import Model, exact_quote

from .course import Course, role_text
from .forms import Passages, SourceFault, SourceFaults
from .prompts import numbered, tag

PERSON = (
    "This is the topic of a lesson. Is it about a named individual, such as their life, character or conduct? If so, "
    "quote the name. A method, law, product, firm or place that bears a person's name is no individual."
)
QUIZ = (
    "This is a lesson, and its readers will be given a separate quiz afterwards. Does the lesson itself hold a quiz or "
    "an answer key? If so, quote where it starts. Teaching the facts, a worked example and a summary are none."
)
READER = (
    "These are orders for the writer of a lesson, who must not learn who its test readers are. Quote any words that "
    "point to one of the readers described above, by name or by description, or that report what a reader said or did. "
    "Words about the lesson or its future audience do not, even if they resemble a reader's name: an executive "
    "summary, specialist terms, a newcomer to the subject."
)
SOURCE = (
    "The source holds the facts that the lesson must teach. List each fact of the source that the lesson contradicts, "
    "or leaves out. Other wording, another order and further explanation are no faults. A title, a greeting or a "
    "remark on the document itself is no fact."
)


def objection(model: Model, course: Course, topic: str) -> str | None:
    """Why no class is held on what a person brought, if there is a reason."""
    if course.check_topic and (names := _find(model, PERSON, topic)):
        return (
            f"The topic is about a person ({names[0]!r}), and the class writes no lesson about one. "
            "Choose another topic, or add --not-a-person if that is no person."
        )
    if course.lesson and (quiz := _find(model, QUIZ, course.lesson)):
        return f"Your lesson has a quiz or its answers ({quiz[0]!r}), which readers would see. Give the lesson alone."
    return None


def check_holds_no_quiz(model: Model, lesson: str) -> None:
    if quiz := _find(model, QUIZ, lesson):
        raise ValueError(f"The lesson holds a quiz or a key ({quiz[0]!r}). They go in their own fields only.")


def check_names_no_reader(model: Model, course: Course, fixes: Sequence[str]) -> None:
    readers = "\n\n".join(tag("reader", f"{reader.name}\n\n{reader.persona}") for reader in course.readers)
    if fixes and (words := _find(model, f"{readers}\n\n{READER}", numbered(fixes))):
        raise ValueError(f"A fix points to a reader ({words[0]!r}). Say what to change, not who asked for it.")


def source_faults(model: Model, source: str, lesson: str) -> list[SourceFault]:
    """The facts of the source that the lesson contradicts or leaves out."""

    def check(found: SourceFaults) -> None:
        for fault in found.faults:
            fault.source_says = exact_quote(fault.source_says, source)
            fault.lesson_says = fault.lesson_says and exact_quote(fault.lesson_says, lesson)

    prompt = f"{tag('source', source)}\n\n{tag('lesson', lesson)}"
    system = f"{role_text('checker')}\n\n{SOURCE}"
    return model.run(prompt, system=system, submit=SourceFaults, check=check, role="checker").faults


def _find(model: Model, question: str, text: str) -> list[str]:
    def check(found: Passages) -> None:
        found.quotes = [exact_quote(quote, text) for quote in found.quotes]

    system = f"{role_text('checker')}\n\n{question}"
    return model.run(tag("text", text), system=system, submit=Passages, check=check, role="checker").quotes
