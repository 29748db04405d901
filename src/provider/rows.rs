//! The providers that telex knows by name. Adding one is adding a row.

use super::Wire;
use crate::config::Env;

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub base_url: &'static str,
    /// The variables that usually hold its key. A local server has none.
    pub variables: &'static [&'static str],
    pub default_model: &'static str,
    /// The field that carries `maxTokens`.
    pub cap_field: &'static str,
    pub quirks: &'static [Quirk],
    pub wire: Wire,
    pub sign_in: SignIn,
}

/// What a provider takes besides a key, or in place of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignIn {
    Key,
    OpenRouter,
    ChatGpt,
    Copilot,
    Aws,
    Google,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Serves other makers' models under ids like `openai/gpt-oss-20b`.
    Gateway,
    /// Refuses unknown fields, and a user message straight after a tool's.
    Strict,
    /// Refuses a tool call that comes back without its `reasoning_content`.
    ReplaysReasoning,
    /// Takes `reasoning: {effort}` in place of `reasoning_effort`.
    NestedEffort,
}

use Quirk::*;

const fn row(
    name: &'static str,
    title: &'static str,
    base_url: &'static str,
    variables: &'static [&'static str],
    default_model: &'static str,
    quirks: &'static [Quirk],
) -> Row {
    Row {
        name,
        title,
        base_url,
        variables,
        default_model,
        cap_field: "max_tokens",
        quirks,
        wire: Wire::Chat,
        sign_in: SignIn::Key,
    }
}

impl Row {
    const fn with_completion_cap(self) -> Self {
        Self { cap_field: "max_completion_tokens", ..self }
    }

    const fn on(self, wire: Wire) -> Self {
        Self { wire, ..self }
    }

    const fn by(self, sign_in: SignIn) -> Self {
        Self { sign_in, ..self }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Whether it is a hosted service, which takes a key or a sign-in.
    pub fn needs_key(&self) -> bool {
        !self.variables.is_empty() || self.sign_in != SignIn::Key
    }

    /// Its address, after the variables by which its makers' own tools move it.
    pub fn address(&self, env: &Env) -> String {
        let moved = match self.name {
            "ollama" => env.get("OLLAMA_HOST").map(ollama_address),
            "azure" => env.get("AZURE_RESOURCE_NAME").and_then(azure_address),
            "bedrock" => env.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME").map(str::to_owned),
            _ => None,
        };
        moved.unwrap_or_else(|| self.base_url.into())
    }
}

/// `None` if this is not a resource's name.
pub fn azure_address(resource: &str) -> Option<String> {
    let is_name = !resource.is_empty() && resource.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| format!("https://{resource}.openai.azure.com/openai/v1"))
}

/// As Ollama reads it: the scheme, the host and the port are each optional.
fn ollama_address(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match host {
        _ if host.contains("://") => format!("{host}/v1"),
        _ if host.starts_with(':') => format!("http://localhost{host}/v1"),
        _ if has_port => format!("http://{host}/v1"),
        _ => format!("http://{host}:11434/v1"),
    }
}

/// An address of the user's own.
pub const CUSTOM: Row = row("custom", "A custom address", "", &[], "", &[Gateway]);

/// With several keys set and no model chosen, the first row wins.
#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "anthropic/claude-sonnet-5.5", &[Gateway, NestedEffort]).by(SignIn::OpenRouter),
    row("anthropic", "Anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"], "claude-sonnet-5-5", &[]).on(Wire::Anthropic),
    row("openai", "OpenAI", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "gpt-6.1-sol", &[]).with_completion_cap().on(Wire::Responses),
    row("gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta", &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "gemini-flash-latest", &[]).on(Wire::Gemini),
    row("deepseek", "DeepSeek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek-v4-pro", &[ReplaysReasoning]),
    row("xai", "xAI", "https://api.x.ai/v1", &["XAI_API_KEY"], "grok-4.7", &[]).with_completion_cap(),
    row("mistral", "Mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], "mistral-large-latest", &[Strict]),
    row("moonshot", "Moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"], "kimi-k3", &[ReplaysReasoning]),
    row("zai", "Z.ai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "ZHIPU_API_KEY"], "glm-5.3", &[]),
    row("qwen", "Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"], "qwen3.8-max", &[]),
    row("xiaomi", "Xiaomi MiMo", "https://api.xiaomimimo.com/v1", &["XIAOMI_API_KEY"], "mimo-v2.6-pro", &[ReplaysReasoning]).with_completion_cap(),
    row("xiaomi-plan", "Xiaomi MiMo token plan", "https://token-plan-sgp.xiaomimimo.com/v1", &["XIAOMI_PLAN_API_KEY"], "mimo-v2.6-pro", &[ReplaysReasoning]).with_completion_cap(),
    row("groq", "Groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], "openai/gpt-oss-120b", &[Gateway]),
    row("cerebras", "Cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], "gpt-oss-120b", &[]).with_completion_cap(),
    row("together", "Together", "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "zai-org/GLM-5.3", &[Gateway]),
    row("fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"], "accounts/fireworks/models/kimi-k3p1-pro", &[]),
    row("nvidia", "NVIDIA NIM", "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"], "z-ai/glm-5.3", &[Gateway]),
    row("opencode", "opencode Zen", "https://opencode.ai/inference/openai/v1", &["OPENCODE_API_KEY"], "claude-sonnet-5-5", &[]),
    row("codex", "Codex (ChatGPT account)", "https://chatgpt.com/backend-api/codex", &[], "gpt-6.1-sol", &[]).on(Wire::Responses).by(SignIn::ChatGpt),
    row("copilot", "GitHub Copilot", "https://api.individual.githubcopilot.com", &["COPILOT_GITHUB_TOKEN"], "claude-sonnet-5.5", &[]).by(SignIn::Copilot),
    row("azure", "Azure OpenAI", "", &["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"], "gpt-6.1-sol", &[]).with_completion_cap().on(Wire::Responses),
    // These two get their region when a request is made.
    row("vertex", "Vertex AI", "https://aiplatform.googleapis.com/v1", &["GOOGLE_VERTEX_API_KEY"], "gemini-3.8-flash", &[]).on(Wire::Gemini).by(SignIn::Google),
    row("bedrock", "Amazon Bedrock", "https://bedrock-runtime.amazonaws.com", &["AWS_BEARER_TOKEN_BEDROCK"], "global.anthropic.claude-sonnet-5-5", &[]).on(Wire::Bedrock).by(SignIn::Aws),
    row("ollama", "Ollama", "http://localhost:11434/v1", &[], "", &[Gateway]),
    row("llamacpp", "llama.cpp", "http://localhost:8080/v1", &[], "", &[Gateway]),
    row("lmstudio", "LM Studio", "http://127.0.0.1:1234/v1", &[], "", &[Gateway]),
    row("vllm", "vLLM", "http://localhost:8000/v1", &[], "", &[Gateway]),
];

pub fn find(name: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_move_addresses() {
        let address = |name, variable, value| find(name).unwrap().address(&Env::from_iter([(variable, value)]));
        assert_eq!(address("ollama", "OLLAMA_HOST", "box"), "http://box:11434/v1");
        assert_eq!(address("ollama", "OLLAMA_HOST", "[::1]:80"), "http://[::1]:80/v1");
        assert_eq!(address("ollama", "OLLAMA_HOST", ":81"), "http://localhost:81/v1");
        assert_eq!(address("ollama", "OLLAMA_HOST", "https://box/"), "https://box/v1");
        assert_eq!(address("azure", "AZURE_RESOURCE_NAME", "mine"), "https://mine.openai.azure.com/openai/v1");
        assert_eq!(address("azure", "AZURE_RESOURCE_NAME", "other.test/"), "");
    }
}
