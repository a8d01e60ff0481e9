// The one way in which the page changes anything: a dialog that asks why.

import { call, session } from "./api.js";
import { fill, form, h } from "./dom.js";
import { t } from "./language.js";
import { failure, field, note } from "./parts.js";

const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

function explain(problem, isTrial) {
  const unknown = t("The outcome is unknown. It is safe to send it again from this dialog.");
  return failure(problem, !isTrial && problem.mayHaveApplied && h("strong", null, ` ${unknown}`));
}

function openDialog(action) {
  // One key for the dialog, so that sending again after a lost answer cannot act twice.
  const headers = { "Idempotency-Key": newKey() };
  const result = h("div", { "aria-live": "polite" });
  const submit = h(action.isGrave ? "button.danger" : "button.primary", { type: "submit" });
  let isTrial;
  const setTrial = (value) => {
    isTrial = value;
    fill(submit, isTrial ? t("Preview") : t("Confirm"));
  };

  async function send(fields) {
    const body = {
      ...((await action.body?.(fields)) ?? fields),
      ...(isTrial && { dry_run: true }),
    };
    let answer;
    do answer = await call("POST", action.path(fields), { body, headers });
    while (dialog.open && (await action.isUnfinished?.(answer, result)));
    return answer;
  }

  async function run(fields) {
    if (!fields.reason) {
      fill(result, h("p.notice.bad", { role: "alert" }, t("Say why.")));
      return;
    }
    controls.disabled = true;
    try {
      const answer = await send(fields);
      if (isTrial) {
        const caption = note(t("Nothing has changed yet. If you confirm:"));
        if (dialog.open)
          fill(result, h("div.preview", null, caption, await action.preview(answer)));
        setTrial(false);
      } else if (dialog.open || !action.isUnfinished) {
        dialog.close();
        dispatchEvent(new CustomEvent("acted", { detail: action.done?.(answer) ?? t("Done.") }));
      }
    } catch (problem) {
      fill(result, explain(problem, isTrial));
      if (!dialog.open && !isTrial) dispatchEvent(new CustomEvent("acted", { detail: result }));
    }
    controls.disabled = false;
  }

  const restart = () => {
    setTrial(action.preview !== undefined);
    fill(result);
  };
  const reason = { name: "reason", required: true, maxlength: 500 };
  const controls = h(
    "fieldset",
    { oninput: restart },
    action.fields?.(),
    field(t("Why"), h("input", reason)),
    note(t("Recorded with your token's name, {name}.", { name: session.status.principal })),
    result,
    h(
      "div.tools",
      null,
      h("button", { type: "button", onclick: () => dialog.close() }, t("Go back")),
      submit,
    ),
  );
  const dialog = h(
    "dialog",
    { "aria-label": action.title, onclose: () => dialog.remove() },
    h("h2", null, action.title),
    h("p", null, action.warning),
    action.subject?.(),
    form("action", run, controls),
  );
  restart();
  document.body.append(dialog);
  dialog.showModal();
  controls.querySelector("input, select").focus();
}

/**
 * A button for an action, which has a `title`, a `warning`, a `path(fields)` and perhaps:
 * - `subject()` and `fields()`, which add to the dialog, and `body(fields)`;
 * - `preview(answer)`, which shows a dry run that then must come first;
 * - `isUnfinished(answer, node)`, to have the request repeated, and `done(answer)`, a message;
 * - `isGrave`, and `needsOnlyWrite` if the admin scope is more than it needs.
 */
export function actionButton(label, action) {
  const may = action.needsOnlyWrite ? session.status.may_write : session.status.may_administer;
  const title = may ? action.title : t("Your token's scope does not allow this.");
  return h(
    "button",
    { type: "button", disabled: !may, title, onclick: () => openDialog(action) },
    label,
  );
}
