use crate::agent::{Action, Context, Output, Tool};
use crate::error::Result;
use crate::gate::Effect;
use crate::protocol::Change;
use crate::text;
use crate::workspace::edit::{self, Edited};
use crate::workspace::{TextFile, Workspace};
use futures_util::future::BoxFuture;
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "edit_file",
    aliases: &["Edit", "MultiEdit"],
    verb: "edit",
    description: "Replace old_string, copied exactly from the file, with new_string. It must match once, unless replace_all is set.",
    arguments: r#"{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}}"#,
    required: &["path", "old_string", "new_string"],
    direct: true,
    parse: Tool::parser::<Edit>,
};

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Edit {
    /// No earlier read is required: only text that the model has quoted is replaced.
    fn plan(&self, cx: &Context) -> Result<(TextFile, Edited, Change)> {
        let old = TextFile::read(cx.target(), &self.path)?;
        let edited = edit::replace(&old, &self.old_string, &self.new_string, self.replace_all)?;
        cx.run.gate.secrets.require_no_mark(&edited.file.text, &old.text)?;
        let path = cx.run.workspace.show(cx.target());
        let change = Change { path, old: Some(old.text.clone()), new: Some(edited.file.text.clone()) };
        Ok((old, edited, change))
    }
}

impl Action for Edit {
    fn subject(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(workspace.resolve(&self.path)?)])
    }

    fn preview(&self, cx: &Context) -> Result<Option<Change>> {
        Ok(Some(self.plan(cx)?.2))
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| {
            let (old, Edited { file, replacements, reindented }, change) = self.plan(cx)?;
            file.save(&self.path)?;
            let summary = text::count(replacements, "replacement");
            let mut told = format!("Edited {} ({summary}).", self.path);
            if reindented {
                told += " Your indentation differed from the file's, and the file's was kept.";
            }
            let seen = cx.run.conversation.seen.lock();
            if seen.is_outdated(&old) {
                told += " The file had changed elsewhere since you read it. Those changes were kept; read it again to see them.";
            }
            let known_lines = if seen.require_whole(&old, &self.path).is_ok() { file.line_count() } else { 0 };
            Ok(Output { view: Some(file.view(0..known_lines)), change: Some(change), ..Output::new(told, summary) })
        })
    }
}
