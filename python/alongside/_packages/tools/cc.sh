#!/usr/bin/env bash
# clang for a guest, as `cc` and as `c++`. Every link makes a shared library against the guest's
# own libraries, so a build system's probes tell the truth.
sysroot=${0%/bin/*}
zig=$sysroot/zig
flags=(--target=wasm32-wasip2 -fPIC -msimd128 -nostdinc)
libraries=("$sysroot/lib/runtime.o" "$sysroot"/lib/lib{python3.14,c,wasi-emulated-*}.so)
if [[ $0 == *++ ]]; then
  flags=(--driver-mode=g++ "${flags[@]}")
  libraries+=("$sysroot"/lib/libc++{,abi}.so)
fi

arguments=() links=yes is_cxx= probe=(-Wl,--no-gc-sections)
[[ $0 != *++ ]] || is_cxx=yes
for argument; do
  case $argument in
    -c | -E | -S | -M | -MM | -fsyntax-only | --version | -print-* | --print-*) links= ;;
    -shared) probe=() ;;
    *.cc | *.cpp | *.cxx) is_cxx=yes ;;
    # In place, since a package may have a header of the same name as one of Python's.
    -I*/include/python3.14) argument=-I$sysroot/include/python3.14 ;;
    # These mean nothing to WebAssembly, or are in its libc.
    -Wl,--start-group | -Wl,--end-group | -Wl,--as-needed | -Wl,--allow-shlib-undefined) continue ;;
    -Wl,--no-undefined | -Wl,-rpath* | -Wl,-soname* | -Wl,--version-script* | -Wl,-z,*) continue ;;
    -march=* | -mtune=* | -pthread | -lpthread | -lm | -ldl | -lrt | -lstdc++) continue ;;
  esac
  arguments+=("$argument")
done

flags+=(-isystem "$sysroot/include/overrides")
if [[ $is_cxx ]]; then
  flags+=(-isystem "$zig/lib/libcxx/include" -isystem "$zig/lib/libcxxabi/include")
  flags+=(-include "$sysroot/include/overrides/libcxx_site.h")
fi
for folder in include libc/include/{wasm-wasi-musl,generic-musl}; do
  flags+=(-isystem "$zig/lib/$folder")
done
if [[ $links ]]; then
  arguments+=(--no-wasm-opt "-fuse-ld=$sysroot/bin/wasm-ld" -nostdlib -shared "${probe[@]}")
  arguments+=(-Wl,--no-entry,--experimental-pic,--strip-debug)
  arguments+=(-x none "${libraries[@]}" "$sysroot/lib/libbuiltins.a")
fi
exec "$zig/zig" clang "${flags[@]}" "${arguments[@]}"
