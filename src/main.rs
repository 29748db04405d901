fn main() -> std::process::ExitCode {
    telex::cli::main().into()
}
