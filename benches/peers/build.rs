//! Instantiates sppark's templates, with the flags that it gives its own users.

use std::env;

fn main() {
    let mut nvcc = sppark::build::ccmd();
    // As blst's and supraseal-c2's build scripts do, so that all three agree on blst's symbols.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("adx") {
        nvcc.define("__ADX__", None);
    }
    nvcc.define("FEATURE_BLS12_381", None).file("cuda/primitives.cu").compile("primitives");
    println!("cargo:rerun-if-changed=cuda");

    // cc looks for the CUDA runtime beside the compiler, which `nvcc-for-one-card` is not.
    let path = env::var_os("PATH").unwrap_or_default();
    if let Some(bin) = env::split_paths(&path).find(|directory| directory.join("nvcc").is_file()) {
        println!("cargo:rustc-link-search=native={}/../targets/x86_64-linux/lib", bin.display());
    }
}
