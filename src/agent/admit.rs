//! One call's way through the gate: refusals, hooks, the mode, and the user's answer.

use super::{Action, Context, Output, Run, Tool};
use crate::error::{Error, Result};
use crate::gate::hooks::{self, Decision};
use crate::gate::sandbox::Reach;
use crate::gate::{Case, Effect, Facts, Mode, Verdict};
use crate::protocol::{Answer, Approval, Question, ToolStart};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

/// A call whose arguments have been read and whose effects are known.
pub struct Prepared {
    pub tool: Tool,
    pub arguments: Value,
    pub action: Box<dyn Action>,
    pub cx: Context,
}

impl Prepared {
    pub fn new(run: &Arc<Run>, tool: &Tool, arguments: Value) -> Result<Self> {
        let action = tool.action(&arguments)?;
        let cx = Context { run: run.clone(), effects: action.effects(&run.workspace)? };
        Ok(Self { tool: tool.clone(), arguments, action, cx })
    }

    fn screen(&self) -> Result<Case> {
        if let Some(Effect::Execute(command, _)) = self.cx.effects.first() {
            self.cx.run.gate.secrets.require_no_mark(command, "")?;
        }
        self.cx.run.gate.screen(self.tool.name, &self.cx.effects).map_err(|reason| refusal(&reason))
    }

    fn hook_input(&self) -> Value {
        let names_a_file = self.arguments.get("path").is_some()
            && self.cx.effects.iter().all(|effect| !matches!(effect, Effect::Execute(..)));
        let input = hooks::tool_input(&self.arguments, names_a_file.then(|| self.cx.target()));
        json!({"tool_name": self.tool.aliases.first().unwrap_or(&self.tool.name), "telex_tool_name": self.tool.name, "tool_input": input})
    }

    /// A hook that adds `file_path` or leaves `path` as it was means the one that it changed.
    fn updated(&self, mut input: Value) -> Result<Self> {
        let moved = input.as_object_mut().and_then(|fields| fields.remove("file_path"));
        if let Some(path) =
            moved.filter(|path| input.get("path").is_none() || *path != self.hook_input()["tool_input"]["file_path"])
        {
            input["path"] = path;
        }
        let mut arguments = self.arguments.clone();
        input.as_object().into_iter().flatten().for_each(|(name, value)| arguments[name] = value.clone());
        Self::new(&self.cx.run, &self.tool, arguments)
    }
}

fn refusal(reason: &str) -> Error {
    Error::failure(format!("Refused. {reason}"))
}

/// The call's work, once it may run.
pub async fn admit(mut call: Prepared, start: &ToolStart) -> Result<BoxFuture<'static, Result<Output>>> {
    let run = call.cx.run.clone();
    let prompt = || {
        run.conversation
            .find_in_prompts(|prompt| (!prompt.text.is_empty()).then(|| prompt.text.clone()))
            .unwrap_or_default()
    };
    if let Some(rule) = run.gate.policy().steering.for_tool(|name| call.tool.answers_to(name), prompt) {
        return Err(refusal(&format!("The steering rule \"{}\" refuses this tool. {}", rule.id, rule.text())));
    }
    let mut case = call.screen()?;
    let mut before = run.tool_hooks("PreToolUse", &call.tool, &case, || call.hook_input()).await;
    if let Decision::Block(reason) = &before.decision {
        return Err(refusal(&format!("A hook blocked this: {reason}")));
    } else if let Some(input) = before.updated_input.take() {
        call = call.updated(input)?;
        case = call.screen()?;
        if start.only_reads && call.cx.effects.iter().any(Effect::changes_files) {
            return Err(refusal("A hook turned a read into a change."));
        }
        run.ui.info(format!("A hook changed this call to: {}", call.action.subject()));
    }
    let mut shown = run.gate.secrets_read(&case);
    match (judge(&call, &case, before.decision == Decision::Allow).await?, before.decision == Decision::Ask) {
        (Verdict::Ask { reason, rules }, _) => approve(&call, &case, reason, rules).await?,
        (Verdict::Allow, true) => approve(&call, &case, "A hook asks for your approval.".into(), Vec::new()).await?,
        (Verdict::Allow, false) => shown.retain(|path| run.gate.secret_is_allowed(&case, path)),
    }
    for effect in &mut call.cx.effects {
        if let (Effect::Execute(_, reach), Some(allowed)) = (effect, case.reach()) {
            *reach = allowed;
        }
    }
    Ok(Box::pin(perform(call, case, shown, before.context)))
}

impl Context {
    /// Takes a running call through the gate again, for an effect that it has only now come upon.
    pub async fn admit_also(&self, tool: &Tool, arguments: Value) -> Result<()> {
        let call = Prepared::new(&self.run, tool, arguments)?;
        let case = call.screen()?;
        if let Decision::Block(reason) =
            self.run.tool_hooks("PreToolUse", tool, &case, || call.hook_input()).await.decision
        {
            return Err(refusal(&format!("A hook blocked this: {reason}")));
        }
        match judge(&call, &case, false).await? {
            Verdict::Ask { reason, rules } => approve(&call, &case, reason, rules).await,
            Verdict::Allow => Ok(()),
        }
    }
}

async fn judge(call: &Prepared, case: &Case, hook_allows: bool) -> Result<Verdict> {
    let run = &call.cx.run;
    let wants_sandbox = case.mode != Mode::Yolo && case.reach().is_some();
    let changes = call.cx.effects.iter().any(Effect::changes_files);
    let (has_sandbox, no_undo) = tokio::join!(
        async { if wants_sandbox { run.conversation.shells.confines().await } else { Ok(false) } },
        async { if changes { run.prepare_undo().await.err() } else { None } },
    );
    // With a sandbox demanded and missing, the user can still agree to one command on the host.
    let has_sandbox =
        has_sandbox.or_else(|error| if case.reach() == Some(Reach::Host) { Ok(true) } else { Err(error) })?;
    let uncovered = |path: &_, by_tool| run.conversation.checkpoints.uncovered(path, by_tool);
    Ok(run.gate.judge(case, &Facts { has_sandbox, no_undo, uncovered: &uncovered, hook_allows }))
}

async fn approve(call: &Prepared, case: &Case, reason: String, rules: Vec<String>) -> Result<()> {
    let run = &call.cx.run;
    // A miss would quote a secret file to the model before anyone had agreed.
    let change = match call.action.preview(&call.cx) {
        Err(_) if run.gate.places.is_secret(call.cx.target()) => None,
        other => other?,
    };
    match run.tool_hooks("PermissionRequest", &call.tool, case, || call.hook_input()).await.decision {
        Decision::Block(reason) => return Err(refusal(&format!("A hook blocked this: {reason}"))),
        Decision::Allow => return Ok(()),
        _ => {}
    }
    let by_rule = (!rules.is_empty()).then(|| format!("--allow '{}'", rules.join("' --allow '")));
    let flags: Vec<_> = by_rule.into_iter().chain((case.mode != Mode::Yolo).then(|| "--yolo".into())).collect();
    let flags = (!flags.is_empty()).then(|| flags.join(" or "));
    let approval = Approval {
        verb: call.tool.verb.into(),
        subject: call.action.subject(),
        reason: reason.clone(),
        change,
        rules: rules.clone(),
        flags: flags.clone(),
    };
    let notice = json!({"message": format!("telex needs your approval to {} {}", approval.verb, approval.subject)});
    let question = async { tokio::join!(run.ui.ask(Question::Approve(approval)), run.notify_hooks(notice)).0 };
    match run.cancel.run_until_cancelled(question).await.unwrap_or(Answer::No) {
        Answer::Yes => Ok(()),
        Answer::Always => {
            match run.gate.allow_always(&rules) {
                Ok(()) => run.ui.info(format!("Saved {}. /permissions lists the rules.", rules.join(" and "))),
                Err(error) => run.ui.warn(format!("The rule holds for now, but was not saved. {error}")),
            }
            Ok(())
        }
        Answer::Text(words) => Err(Error::failure("The user said no.").hint(format!("They added: {words}"))),
        Answer::Absent => {
            run.refused.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            let by_flags = flags.map_or(String::new(), |flags| format!("with {flags}, or "));
            Err(Error::failure("Refused: this needs approval, and there is nobody to ask.")
                .hint(format!("{reason} The user can allow it {by_flags}at a terminal.")))
        }
        _ => {
            Err(Error::failure("The user said no.")
                .hint("Do not try it another way. Ask what they would like instead."))
        }
    }
}

/// `shown` are the secret files that the user agreed to show.
async fn perform(call: Prepared, case: Case, shown: Vec<PathBuf>, mut notes: Vec<String>) -> Result<Output> {
    let (run, effects) = (call.cx.run.clone(), call.cx.effects.clone());
    let has_hooks = run.gate.policy().hooks.0.iter().any(|hook| hook.event == "PostToolUse");
    let (input, changes) = (has_hooks.then(|| call.hook_input()), effects.iter().any(Effect::changes_files));
    if changes {
        // A secret that the call moves or deletes must be known before it goes.
        drop(run.gate.secrets.redactor(&[]));
        run.begin_change(&effects).await;
    }
    let is_control = |effect: &Effect| matches!(effect, Effect::Write(path) | Effect::Delete(path) if run.gate.places.is_control(path));
    let work = call.action.run(call.cx);
    let result =
        if effects.iter().any(is_control) { run.conversation.shells.while_approved(work).await } else { work.await };
    if changes {
        run.end_change().await;
    }
    let mut output = result.unwrap_or_else(Output::from);
    let redactor = run.gate.secrets.redactor(&shown);
    if redactor.apply_in_place(&mut output.text) {
        // What the model saw with gaps, it must not write back whole.
        output.view.iter_mut().for_each(|view| view.lines = (0, 0));
    }
    let diff = output.change.iter_mut().flat_map(|change| change.old.iter_mut().chain(&mut change.new));
    diff.chain(output.printed.iter_mut().map(|printed| &mut printed.text))
        .chain([&mut output.summary])
        .for_each(|text| _ = redactor.apply_in_place(text));
    if let Some(mut input) = input {
        (input["tool_response"], input["tool_result"], input["is_error"]) =
            (json!(output.text), json!(output.text), json!(output.failed));
        let hooks = run.tool_hooks("PostToolUse", &call.tool, &case, || input);
        let after = if changes { run.as_change(hooks).await } else { hooks.await };
        notes.extend(after.context.into_iter().chain(if let Decision::Block(reason) = after.decision {
            Some(reason)
        } else {
            None
        }));
    }
    for note in notes {
        output.text += &format!("\n[From a hook: {}]", redactor.apply(&note));
    }
    Ok(output)
}
