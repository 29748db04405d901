use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Cannot, Error, Result};
use crate::gate::Effect;
use crate::protocol::Change;
use crate::workspace::{TextFile, Workspace};
use futures_util::future::BoxFuture;
use serde::Deserialize;
use std::fs;

pub const TOOL: Tool = Tool {
    name: "delete_path",
    aliases: &["Delete"],
    verb: "delete",
    description: "Delete a file, or a folder with everything in it. A link is removed, not followed.",
    arguments: r#"{"path":{"type":"string"}}"#,
    required: &["path"],
    direct: false,
    parse: Tool::parser::<Delete>,
};

#[derive(Deserialize)]
struct Delete {
    #[serde(alias = "file_path")]
    path: String,
}

impl Action for Delete {
    fn subject(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        let path = workspace.resolve_entry(&self.path)?;
        if workspace.cwd.starts_with(&path) || workspace.home.starts_with(&path) {
            return Err(Error::failure("Refused: that would delete the workspace or the home folder."));
        }
        Ok(vec![Effect::Delete(path)])
    }

    fn preview(&self, cx: &Context) -> Result<Option<Change>> {
        let is_file = cx.target().symlink_metadata().cannot("delete", &self.path)?.is_file();
        let file = is_file.then(|| TextFile::read(cx.target(), &self.path).ok()).flatten();
        Ok(file.map(|file| Change { path: cx.run.workspace.show(cx.target()), old: Some(file.text), new: None }))
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| {
            let is_folder = cx.target().symlink_metadata().cannot("delete", &self.path)?.is_dir();
            if is_folder { fs::remove_dir_all(cx.target()) } else { fs::remove_file(cx.target()) }
                .cannot("delete", &self.path)?;
            Ok(Output::new(format!("Deleted {}.", self.path), if is_folder { "folder deleted" } else { "deleted" }))
        })
    }
}
