use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Cannot, Result};
use crate::gate::Effect;
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::walk::{FirstByPath, Glob, walker};
use futures_util::future::BoxFuture;
use ignore::WalkState;
use parking_lot::Mutex;
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "list_files",
    aliases: &["Glob", "LS"],
    verb: "list",
    description: "List files and folders, leaving out ignored ones.",
    arguments: r#"{"path":{"type":"string"},"glob":{"type":"string","description":"Such as *.rs"},"depth":{"type":"integer"}}"#,
    required: &[],
    direct: true,
    parse: Tool::parser::<List>,
};

const MAX_ENTRIES: usize = 500;

#[derive(Deserialize)]
struct List {
    path: Option<String>,
    #[serde(alias = "pattern")]
    glob: Option<String>,
    depth: Option<usize>,
}

impl Action for List {
    fn subject(&self) -> String {
        let path = self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
        self.glob.as_ref().map_or(path.into(), |glob| format!("{glob} in {path}"))
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(workspace.resolve(self.path.as_deref().unwrap_or("."))?)])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| self.list(cx))
    }
}

impl List {
    fn list(&self, cx: &Context) -> Result<Output> {
        let (top, workspace) = (cx.target(), &cx.run.workspace);
        top.metadata().cannot("list", workspace.show(top))?;
        let glob = Glob::new(self.glob.as_deref(), [top, &workspace.cwd])?;
        let found = Mutex::new(FirstByPath::new(MAX_ENTRIES));
        walker(top).max_depth(self.depth.filter(|depth| *depth > 0)).build_parallel().run(|| {
            Box::new(|entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                if if is_folder { entry.depth() > 0 && !glob.is_set() } else { glob.admits(entry.path()) } {
                    // When not everything fits, the top of the tree says the most about it.
                    found.lock().add(entry.depth(), entry.path(), is_folder);
                }
                if cx.run.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let FirstByPath { kept, total, .. } = found.into_inner();
        let line = |((_, path), is_folder): ((_, std::path::PathBuf), bool)| {
            workspace.show(&path) + if is_folder { "/" } else { "" }
        };
        let mut lines: Vec<_> = kept.into_iter().map(line).collect();
        lines.sort_unstable();
        match total {
            0 => lines.push("Nothing found. Ignored files are left out, unless path names their folder.".into()),
            1..=MAX_ENTRIES => {}
            _ => lines
                .push(format!("[The {MAX_ENTRIES} nearest the top, of {total}. Narrow it with path, glob or depth.]")),
        }
        Ok(Output::new(lines.join("\n"), text::count(total, "entry")))
    }
}
