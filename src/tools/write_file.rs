use crate::agent::{Action, Context, Output, Tool};
use crate::error::Result;
use crate::gate::Effect;
use crate::protocol::Change;
use crate::text;
use crate::workspace::{TextFile, Workspace, edit};
use futures_util::future::BoxFuture;
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "write_file",
    aliases: &["Write"],
    verb: "write",
    description: "Create a file, with any missing folders, or replace one that you have read.",
    arguments: r#"{"path":{"type":"string"},"content":{"type":"string"}}"#,
    required: &["path", "content"],
    direct: true,
    parse: Tool::parser::<Write>,
};

#[derive(Deserialize)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

impl Write {
    fn plan(&self, cx: &Context) -> Result<(TextFile, Change)> {
        let (old, new) = if cx.target().symlink_metadata().is_ok() {
            let old = TextFile::read(cx.target(), &self.path)?;
            cx.run.conversation.seen.lock().require_whole(&old, &self.path)?;
            let new = edit::rewrite(&old, &self.content)?;
            (Some(old.text), new)
        } else {
            (None, TextFile::new(cx.target(), self.content.clone().into()))
        };
        cx.run.gate.secrets.require_no_mark(&new.text, old.as_deref().unwrap_or_default())?;
        let change = Change { path: cx.run.workspace.show(cx.target()), old, new: Some(new.text.clone()) };
        Ok((new, change))
    }
}

impl Action for Write {
    fn subject(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(workspace.resolve(&self.path)?)])
    }

    fn preview(&self, cx: &Context) -> Result<Option<Change>> {
        Ok(Some(self.plan(cx)?.1))
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| {
            let (file, change) = self.plan(cx)?;
            file.save(&self.path)?;
            let (verb, lines) = (if change.old.is_some() { "Replaced" } else { "Created" }, file.line_count());
            let summary = text::count(lines, "line");
            let output = Output::new(format!("{verb} {} ({summary}).", self.path), summary);
            Ok(Output { view: Some(file.view(0..lines)), change: Some(change), ..output })
        })
    }
}
