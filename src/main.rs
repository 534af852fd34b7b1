fn main() -> std::process::ExitCode {
    hubwright::run()
}
