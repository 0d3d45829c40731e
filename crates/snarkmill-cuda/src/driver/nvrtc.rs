//! The few calls into NVRTC. cudarc's loader does not find CUDA 13's library, so we load it here.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;

use crate::CudaError;
use crate::error::Result;

const LIBRARY_NAMES: [&str; 4] =
    ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so", "/usr/local/cuda/lib64/libnvrtc.so"];

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// Looks a function up. `F` must be its type.
unsafe fn function<F: Copy>(name: &str) -> Result<F> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: NVRTC's initializers are harmless, and the library is never unloaded.
    let library = LIBRARY.get_or_init(|| LIBRARY_NAMES.iter().find_map(|name| unsafe { Library::new(*name) }.ok()));
    // SAFETY: the caller names the type.
    library
        .as_ref()
        .and_then(|library| unsafe { library.get::<F>(name) }.ok())
        .map(|symbol| *symbol)
        .ok_or(CudaError::NoCompiler)
}

/// The major and minor version.
pub(crate) fn version() -> Result<(u32, u32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the type is that of nvrtc.h, and it writes two integers.
    unsafe { function::<unsafe extern "C" fn(*mut u32, *mut u32) -> c_int>("nvrtcVersion")?(&mut major, &mut minor) };
    Ok((major, minor))
}

/// Compiles `source`, which may include `files` by name. The inner result is the cubin, or the log.
pub(crate) fn compile(source: &str, files: &[(&str, &str)], options: &[String]) -> Result<Result<Vec<u8>, String>> {
    let terminated = |text: &str| CString::new(text).expect("sources and options hold no NUL");
    let pointers = |strings: &[CString]| strings.iter().map(|string| string.as_ptr()).collect::<Vec<_>>();
    let source = terminated(source);
    let (names, texts): (Vec<_>, Vec<_>) =
        files.iter().map(|(name, text)| (terminated(name), terminated(text))).unzip();
    let options: Vec<_> = options.iter().map(|option| terminated(option)).collect();
    let (name_list, text_list, option_list) = (pointers(&names), pointers(&texts), pointers(&options));

    // SAFETY: the types are those of nvrtc.h, the strings outlive the program, and each output is
    // read into a buffer of the size that NVRTC gave.
    unsafe {
        let mut program = null_mut();
        let create = function::<Create>("nvrtcCreateProgram")?;
        if create(
            &mut program,
            source.as_ptr(),
            c"unit".as_ptr(),
            files.len() as _,
            text_list.as_ptr(),
            name_list.as_ptr(),
        ) != 0
        {
            return Ok(Err("it cannot create a program".into()));
        }
        let status = function::<Compile>("nvrtcCompileProgram")?(program, options.len() as _, option_list.as_ptr());
        let getter = if status == 0 { "nvrtcGetCUBIN" } else { "nvrtcGetProgramLog" };
        let mut size = 0;
        function::<GetSize>(&format!("{getter}Size"))?(program, &mut size);
        let mut output = vec![0; size];
        function::<GetBytes>(getter)?(program, output.as_mut_ptr());
        function::<Destroy>("nvrtcDestroyProgram")?(&mut program);
        Ok(if status == 0 {
            Ok(output)
        } else {
            Err(CStr::from_bytes_until_nul(&output).unwrap_or_default().to_string_lossy().into())
        })
    }
}
