//! The `skilljig` command.

fn main() -> std::process::ExitCode {
    skilljig::cli::main()
}
