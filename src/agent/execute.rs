//! Running one shell command to its end, for the model or for the user.

use super::{Conversation, Output};
use crate::gate::sandbox::Started;
use crate::process::{Capture, Progress, Running};
use crate::protocol::{Event, Printed, Ui};
use crate::text;
use std::pin::pin;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// Past this, the output is taken to be endless.
const MAX_BYTES: u64 = 1 << 30;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

impl Conversation {
    pub async fn follow(
        &self,
        (mut running, started): (Running, Started),
        limit: Duration,
        ui: &Ui,
        cancel: &CancellationToken,
    ) -> Output {
        let (mut capture, mut shown) = (Capture::default(), 0);
        let (mut deadline, mut tick) = (pin!(sleep(limit)), pin!(sleep(PROGRESS_EVERY)));
        let mut exit_code = None;
        let (summary, note, failed) = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break ("cancelled".into(), "Cancelled by the user while it ran.".into(), true),
                () = &mut deadline => break ("timed out".into(), timed_out(limit), true),
                () = &mut tick, if capture.bytes > shown => {
                    shown = capture.bytes;
                    ui.emit(Event::ToolProgress(capture.latest()));
                    tick.set(sleep(PROGRESS_EVERY));
                }
                progress = running.next() => match progress {
                    Err(lost) => break ("lost".into(), lost.to_string().replace('\n', " "), true),
                    Ok(Progress::Output(_)) if capture.bytes > MAX_BYTES => {
                        break ("stopped".into(), "Stopped after 1 GB of output.".into(), true);
                    }
                    Ok(Progress::Output(chunk)) => capture.push(&chunk, &|| self.shells.temp_file(".log")),
                    Ok(Progress::Exited { code, survivors }) => {
                        exit_code = Some(code);
                        break exited(code, survivors);
                    }
                },
            }
        };
        let printed = Printed { text: capture.text(), lines: capture.lines() };
        drop(running);
        let remarks = self.shells.finish(started, exit_code, &printed.text).await;
        let note = format!("{note} {}", remarks.join(" "));
        let told = match (printed.text.trim_end(), note.trim()) {
            ("", "") => "(No output.)".into(),
            (output, "") => output.into(),
            (output, note) => format!("{output}\n[{note}]").trim_start_matches('\n').to_owned(),
        };
        let summary = if failed || printed.lines == 0 {
            summary
        } else {
            format!("{summary}, {}", text::count(printed.lines, "line"))
        };
        Output { failed, printed: Some(printed), ..Output::new(told, summary) }
    }
}

fn timed_out(limit: Duration) -> String {
    format!(
        "Timed out after {} s and was stopped. Give it a longer timeout, or run it in the background: command >log 2>&1 &",
        limit.as_secs_f64()
    )
}

fn exited(code: i32, survivors: bool) -> (String, String, bool) {
    let (mut summary, mut note) =
        (format!("exit {code}"), if code == 0 { String::new() } else { format!("Exit code {code}. ") });
    if survivors {
        summary += ", still running in the background";
        note += "It left processes running in the background. They end with this chat, and their further output is dropped.";
    }
    (summary, note.trim_end().into(), code != 0)
}
