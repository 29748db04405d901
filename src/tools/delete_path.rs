use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Cannot, Result};
use crate::gate::Effect;
use crate::protocol::Change;
use crate::store;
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
        Ok(vec![Effect::Delete(workspace.resolve_entry(&self.path)?)])
    }

    fn preview(&self, cx: &Context) -> Result<Option<Change>> {
        let is_file = cx.target().symlink_metadata().cannot("delete", &self.path)?.is_file();
        let file = is_file.then(|| TextFile::read(cx.target(), &self.path).ok()).flatten();
        Ok(file.map(|file| Change { path: cx.run.workspace.show(cx.target()), old: Some(file.text), new: None }))
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| {
            let target = store::Pinned::new(cx.target()).cannot("delete", &self.path)?;
            let is_folder = target.path.symlink_metadata().cannot("delete", &self.path)?.is_dir();
            if is_folder { fs::remove_dir_all(&target.path) } else { fs::remove_file(&target.path) }
                .cannot("delete", &self.path)?;
            Ok(Output::new(format!("Deleted {}.", self.path), if is_folder { "folder deleted" } else { "deleted" }))
        })
    }
}
