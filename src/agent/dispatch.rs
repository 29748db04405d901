//! Running a reply's tool calls: each passes the gate, and each gets a result.

use super::admit::{Prepared, admit};
use super::{Output, Run, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::protocol::{Event, FileView, Message, ToolCall, ToolEnd, ToolResult, ToolStart};
use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, StreamExt, stream};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

const PARALLEL_READS: usize = 8;

/// A call that has been through the gate, with its work or its refusal.
struct Admitted<'a> {
    call: &'a ToolCall,
    name: String,
    work: BoxFuture<'static, Result<Output>>,
}

struct Dispatch<'a> {
    run: &'a Arc<Run>,
    results: DefaultHasher,
    /// What was read in this batch. The model sees it only in the next step.
    views: Vec<FileView>,
}

/// Returns a number that is equal for equal results.
pub async fn run_calls(run: &Arc<Run>, calls: &[ToolCall]) -> u64 {
    let mut dispatch = Dispatch { run, results: DefaultHasher::new(), views: Vec::new() };
    let mut reads = Vec::new();
    for call in calls {
        let resolved = run.tools.resolve(call);
        let name = resolved.as_ref().map_or(call.name.as_str(), |(tool, _)| tool.name).to_owned();
        let mut start = ToolStart {
            id: call.id.clone(),
            verb: name.clone(),
            name: name.clone(),
            arguments: call.arguments.clone(),
            ..ToolStart::default()
        };
        let prepared = resolved.and_then(|(tool, arguments)| Ok((tool, prepare(run, tool, arguments, &mut start)?)));
        let only_reads = start.only_reads && !run.cancel.is_cancelled();
        if !only_reads {
            dispatch.finish(std::mem::take(&mut reads), true).await;
        }
        let work = if run.cancel.is_cancelled() {
            Box::pin(ready(Err(Error::failure("Cancelled: the user interrupted the turn before this call ran."))))
        } else {
            run.conversation.set_doing(Some(format!("{} {}", start.verb, start.subject)));
            run.ui.emit(Event::ToolStart(start.clone()));
            let admitted = match prepared {
                Ok((_, Some(prepared))) => admit(prepared, &start).await,
                Ok((tool, None)) => Ok(ready(Ok(Output::new(tool.schema(), "its schema"))).boxed()),
                Err(error) => Err(error),
            };
            admitted.unwrap_or_else(|error| Box::pin(ready(Err(error))))
        };
        match (Admitted { call, name, work }, only_reads) {
            (read, true) => reads.push(read),
            (change, false) => dispatch.finish(vec![change], false).await,
        }
    }
    dispatch.finish(reads, true).await;
    dispatch.views.iter().for_each(|view| run.conversation.seen.lock().add(view));
    dispatch.results.finish()
}

/// Fills in what the user is told of a call. `None` is a request for the tool's schema.
fn prepare(
    run: &Arc<Run>,
    tool: &Tool,
    arguments: Option<serde_json::Value>,
    start: &mut ToolStart,
) -> Result<Option<Prepared>> {
    let Some(arguments) = arguments else {
        (start.verb, start.subject, start.only_reads) = ("look up".into(), tool.name.into(), true);
        return Ok(None);
    };
    (start.verb, start.arguments) = (tool.verb.into(), arguments.clone());
    let call = Prepared::new(run, tool, arguments)?;
    start.subject = call.action.subject();
    start.only_reads =
        !call.cx.effects.is_empty() && call.cx.effects.iter().all(|effect| matches!(effect, Effect::Read(_)));
    Ok(Some(call))
}

impl Dispatch<'_> {
    /// Runs the calls side by side, and records their results in order.
    async fn finish(&mut self, calls: Vec<Admitted<'_>>, only_reads: bool) {
        let run = self.run;
        let work: Vec<_> = calls.into_iter().map(|admitted| timed(admitted, run, only_reads)).collect();
        let mut outputs = stream::iter(work).buffered(PARALLEL_READS);
        while let Some((result, end)) = outputs.next().await {
            result.text.hash(&mut self.results);
            let (view, result) = (result.view.clone(), Message::Tool(result));
            if only_reads {
                self.views.extend(view);
                run.conversation.chat.lock().add(result);
            } else {
                // A read of the version that this call replaced must not count later.
                self.views.retain(|read| view.as_ref().is_none_or(|written| written.path != read.path));
                run.conversation.add(result);
            }
            run.ui.emit(Event::ToolEnd(end));
        }
    }
}

async fn timed(Admitted { call, name, work }: Admitted<'_>, run: &Run, only_reads: bool) -> (ToolResult, ToolEnd) {
    let began = Instant::now();
    // A read can be abandoned. Anything else ends by itself, so that its result is the truth.
    let result = if only_reads { run.cancel.run_until_cancelled(work).await } else { Some(work.await) };
    let mut output =
        result.unwrap_or_else(|| Err(Error::failure("Cancelled by the user."))).unwrap_or_else(Output::from);
    let (text, images, view) = (output.text.clone(), std::mem::take(&mut output.images), output.view.take());
    let result = ToolResult { call_id: call.id.clone(), text, failed: output.failed, images, view };
    (result, output.into_end(&call.id, &name, began.elapsed()))
}
