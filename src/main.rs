//! The `tforch` binary.

/// A scan makes millions of small allocations on several threads, where the system's allocator takes a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tforch::main()
}
