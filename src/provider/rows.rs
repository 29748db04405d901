//! The providers that telex knows by name. Adding one is adding a row.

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
    Row { name, title, base_url, variables, default_model, cap_field: "max_tokens", quirks }
}

impl Row {
    const fn with_completion_cap(self) -> Self {
        Self { cap_field: "max_completion_tokens", ..self }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn needs_key(&self) -> bool {
        !self.variables.is_empty()
    }
}

/// An address of the user's own.
pub const CUSTOM: Row = row("custom", "A custom address", "", &[], "", &[Gateway]);

/// With several keys set and no model chosen, the first row wins.
#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "anthropic/claude-sonnet-5.5", &[Gateway, NestedEffort]),
    row("anthropic", "Anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"], "claude-sonnet-5-5", &[]),
    row("openai", "OpenAI", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "gpt-6.1-sol", &[]).with_completion_cap(),
    row("gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "gemini-flash-latest", &[]),
    row("deepseek", "DeepSeek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek-v4-pro", &[ReplaysReasoning]),
    row("xai", "xAI", "https://api.x.ai/v1", &["XAI_API_KEY"], "grok-4.7", &[]).with_completion_cap(),
    row("mistral", "Mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], "mistral-large-latest", &[Strict]),
    row("moonshot", "Moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"], "kimi-k3", &[ReplaysReasoning]),
    row("zai", "Z.ai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "ZHIPU_API_KEY"], "glm-5.3", &[]),
    row("qwen", "Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"], "qwen3.8-max", &[]),
    row("xiaomi", "Xiaomi MiMo", "https://api.xiaomimimo.com/v1", &["XIAOMI_API_KEY"], "mimo-v2.6-pro", &[ReplaysReasoning]).with_completion_cap(),
    row("groq", "Groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], "openai/gpt-oss-120b", &[Gateway]),
    row("cerebras", "Cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], "gpt-oss-120b", &[]).with_completion_cap(),
    row("together", "Together", "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "zai-org/GLM-5.3", &[Gateway]),
    row("fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"], "accounts/fireworks/models/kimi-k3p1-pro", &[]),
    row("nvidia", "NVIDIA NIM", "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"], "z-ai/glm-5.3", &[Gateway]),
    row("ollama", "Ollama", "http://localhost:11434/v1", &[], "", &[Gateway]),
    row("llamacpp", "llama.cpp", "http://localhost:8080/v1", &[], "", &[Gateway]),
    row("lmstudio", "LM Studio", "http://127.0.0.1:1234/v1", &[], "", &[Gateway]),
    row("vllm", "vLLM", "http://localhost:8000/v1", &[], "", &[Gateway]),
];

pub fn find(name: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.name == name)
}
