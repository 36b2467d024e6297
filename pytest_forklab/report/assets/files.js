// A run's files: those that it saved, those that it was sent, and those that its recorded steps wrote.

const STORED_FILE = "forklab-file:";
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

const APPROVALS = {
  pending: "◷ waiting for a person",
  yes: "✓ approved by a person",
  not_yet: "✕ a person said not yet",
};

const APPROVAL_TONES = { pending: "person", yes: "good", not_yet: "bad" };

const approvalTag = ({ decision }) =>
  decision &&
  (decision.sha256 === null
    ? tag("the file is gone", "unsure")
    : tag(APPROVALS[decision.state], APPROVAL_TONES[decision.state]));

/** Who answered, when and why, and whether the file is still what the run saved. */
function approvalDetails({ decision }) {
  return (
    decision && [
      decision.at && h("p", `${decision.who}, ${time(decision.at)}`, decision.note ? `: ${decision.note}` : null),
      decision.edited &&
        notice(
          decision.sha256 === null
            ? "The file has been deleted or moved since the run saved it, so no decision holds."
            : "The file has been edited since the run saved it. This state is that of the edited text.",
        ),
    ]
  );
}

function fileView([name, file]) {
  return fold([h("code", name), " ", approvalTag(file)], () => [
    approvalDetails(file),
    file.text === null ? notice(`This file is not in the page: ${file.problem}.`) : h(".panel.prose", file.text),
  ]);
}

/** A file of `blobs/`: an image, its text, or a button that saves it. */
function blobView(blob, name, type) {
  if (!blob || blob.problem)
    return notice(`This file is not in the page: ${blob?.problem ?? "it is not in the study"}.`);
  if (blob.base64 && IMAGE_TYPE.test(type)) return h("img", { src: `data:${type};base64,${blob.base64}`, alt: name });
  if ("text" in blob && type !== "application/pdf") return h(".panel", prose(blob.text));
  const content = () => ("text" in blob ? `,${encodeURIComponent(blob.text)}` : `;base64,${blob.base64}`);
  const save = () => h("a", { href: `data:application/octet-stream${content()}`, download: name }).click();
  return button(`Save ${name}`, save);
}

function attachmentView(study, { type, title, source: { data, media_type } }) {
  const blob = data.startsWith(STORED_FILE) ? study.blobs[data.slice(STORED_FILE.length)] : { base64: data };
  const name = title ?? `${type}.${media_type?.split("/")[1] ?? "bin"}`;
  return h(".stack.attachment", h("span.label", `Attached: ${name}`), blobView(blob, name, media_type));
}

function stepFileView(study, [path, digest]) {
  if (digest === null) return h("p", h("code", path), h("span.muted", " was deleted"));
  if (digest === "/") return h("p", h("code", path), h("span.muted", " is a new folder"));
  const type = `image/${path.split(".").at(-1).toLowerCase().replace("jpg", "jpeg")}`;
  return fold(h("code", path), () => blobView(study.blobs[digest], path.split("/").at(-1), type));
}
