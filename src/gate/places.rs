//! Which paths are the workspace, which control telex or git, and which hold secrets.

use crate::config::{Dirs, Env};
use crate::store;
use crate::workspace::Workspace;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// What is in these decides what telex, git or another agent runs next, outside any sandbox.
pub const CONTROL_NAMES: &[&str] = &[".git", ".telex", ".mcp.json"];

/// Below home.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker/config.json",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".pypirc",
    ".npmrc",
    ".vault-token",
    ".password-store",
    ".terraform.d/credentials.tfrc.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".cache/huggingface/token",
    ".local/share/keyrings",
    ".mozilla",
    "Library/Keychains",
    ".claude.json",
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".codex/auth.json",
    ".codex/config.toml",
    ".gemini",
    ".qwen",
    ".pi/agent/auth.json",
    ".pi/agent/models.json",
    ".cursor/mcp.json",
    ".aider.conf.yml",
    ".local/share/opencode/auth.json",
    ".local/share/crush",
];

/// Below `~/.config`.
const CONFIG_CREDENTIALS: &[&str] = &[
    "gcloud",
    "gh",
    "git/credentials",
    "op",
    "rclone",
    "github-copilot",
    "google-chrome",
    "chromium",
    "aichat",
    "crush",
    "opencode/opencode.json",
];

/// Variables that move credentials elsewhere, and the part of what they name that is secret.
const MOVED_CREDENTIALS: &[(&str, &str)] = &[
    ("CODEX_HOME", "auth.json"),
    ("CODEX_HOME", "config.toml"),
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
    ("CLAUDE_CONFIG_DIR", ".claude.json"),
    ("CARGO_HOME", "credentials.toml"),
    ("GNUPGHOME", ""),
    ("KUBECONFIG", ""),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
];

const KEY_NAMES: &[&str] =
    &[".envrc", ".netrc", ".pgpass", ".git-credentials", ".mcp.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_ENDINGS: &[&str] = &[".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx"];
const TEMPLATE_ENDINGS: &[&str] = &[".example", ".sample", ".template", ".dist", ".defaults"];

/// Every path here is a real one. Nothing is looked up until it is needed.
#[derive(Debug)]
pub struct Places {
    /// The project's root, and then each `--add-dir`.
    pub roots: Vec<PathBuf>,
    pub home: PathBuf,
    dirs: Dirs,
    env: Env,
    controls: OnceLock<Vec<PathBuf>>,
    secrets: OnceLock<Vec<PathBuf>>,
}

fn real(path: PathBuf) -> PathBuf {
    store::real_path(&path).unwrap_or(path)
}

/// `.env` and its variants, but not the templates that projects commit.
pub fn is_env_file(name: &str) -> bool {
    (name.starts_with(".env.") || name.ends_with(".env"))
        && !TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a file of this name, in lower case, is a secret wherever it is.
pub fn is_secret_name(name: &str) -> bool {
    is_env_file(name) || KEY_NAMES.contains(&name) || KEY_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

impl Places {
    pub fn new(workspace: &Workspace, added: &[PathBuf], dirs: &Dirs, env: &Env) -> Self {
        let roots = [&workspace.root].into_iter().chain(added).cloned().collect();
        let (controls, secrets) = Default::default();
        Self { roots, home: workspace.home.clone(), dirs: dirs.clone(), env: env.clone(), controls, secrets }
    }

    /// The real path of telex's data folder.
    pub fn data(&self) -> PathBuf {
        real(self.dirs.data.clone())
    }

    pub fn is_inside(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// The control paths at the top of each root, what they link to, and telex's own folders.
    /// They need not exist.
    pub fn controls(&self) -> &[PathBuf] {
        self.controls.get_or_init(|| {
            let named = self.roots.iter().flat_map(|root| CONTROL_NAMES.iter().map(|name| root.join(name)));
            let own = [self.dirs.config.clone(), self.dirs.data.clone()].map(real);
            let mut all: Vec<_> = named.flat_map(|path| [real(path.clone()), path]).chain(own).collect();
            all.extend(self.roots.iter().filter_map(|root| hooks_folder(root)));
            all.sort();
            all.dedup();
            all
        })
    }

    pub fn is_control(&self, path: &Path) -> bool {
        let inside = self.roots.iter().find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        inside.iter().any(|part| CONTROL_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name)))
            || self.controls().iter().any(|control| path.starts_with(control))
    }

    /// Credential files and folders, other agents' keys, and telex's own keys and data. They need not exist.
    pub fn secrets(&self) -> &[PathBuf] {
        self.secrets.get_or_init(|| {
            let config = self.env.get("XDG_CONFIG_HOME").map_or(self.home.join(".config"), PathBuf::from);
            let moved = MOVED_CREDENTIALS
                .iter()
                .filter_map(|(variable, part)| Some(Path::new(self.env.get(variable)?).join(part)));
            let own = ["config.json", "mcp.json", "hooks.json", ".env"].map(|name| self.dirs.config.join(name));
            let all = CREDENTIALS
                .iter()
                .map(|name| self.home.join(name))
                .chain(CONFIG_CREDENTIALS.iter().map(|name| config.join(name)));
            let all =
                all.chain(moved).chain(own).chain([self.dirs.data.clone()]).filter(|path| path.is_absolute()).map(real);
            // Someone who works inside such a folder has chosen to show it.
            all.filter(|secret| !self.roots.iter().any(|root| root.starts_with(secret))).collect()
        })
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let bytes = path.as_os_str().as_encoded_bytes();
        // Search asks this of every file, and comparing bytes first is far cheaper than comparing parts.
        let is_below =
            |secret: &PathBuf| bytes.starts_with(secret.as_os_str().as_encoded_bytes()) && path.starts_with(secret);
        is_secret_name(&name)
            || (name == "config.json" && path.parent().is_some_and(|folder| folder.ends_with(".telex")))
            || (bytes.starts_with(b"/proc/") && matches!(name.as_str(), "environ" | "cmdline" | "mem"))
            || self.secrets().iter().any(is_below)
    }
}

/// The folder that a repository's `core.hooksPath` names, whose scripts git runs.
fn hooks_folder(root: &Path) -> Option<PathBuf> {
    let config = store::read_text(&root.join(".git/config")).ok()??;
    let value = |line: &str| {
        Some(
            line.split_once('=')
                .filter(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"))?
                .1
                .trim()
                .trim_matches('"')
                .to_owned(),
        )
    };
    config
        .lines()
        .rev()
        .find_map(value)
        .map(|folder| real(root.join(folder)))
        .filter(|folder| !root.starts_with(folder) && folder.starts_with(root))
}
