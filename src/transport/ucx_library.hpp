// UCX's functions, loaded on first need. Merely linking it would install its signal handlers and memory hooks in every
// program that uses Tutti, and make it a requirement for jobs on one host.
#pragma once

#include <dlfcn.h>
#include <ucp/api/ucp.h>

#include <string>

#include "tutti/error.hpp"

namespace tutti {

class UcxLibrary {
  static void* found(void* result) {
    if (result == nullptr)
      throw Error(Error::Kind::system, std::string("UCX 1.10 or later cannot be loaded: ") + dlerror());
    return result;
  }

  void* library_ = found(dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL));

 public:
  /// Throws Error::Kind::system.
  static const UcxLibrary& get() {
    static const UcxLibrary library;
    return library;
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TUTTI_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(found(dlsym(library_, #name)))
  TUTTI_IMPORT(ucp_cleanup);
  TUTTI_IMPORT(ucp_config_modify);
  TUTTI_IMPORT(ucp_config_read);
  TUTTI_IMPORT(ucp_config_release);
  TUTTI_IMPORT(ucp_ep_close_nbx);
  TUTTI_IMPORT(ucp_ep_create);
  TUTTI_IMPORT(ucp_init_version);
  TUTTI_IMPORT(ucp_request_cancel);
  TUTTI_IMPORT(ucp_request_check_status);
  TUTTI_IMPORT(ucp_request_free);
  TUTTI_IMPORT(ucp_tag_msg_recv_nbx);
  TUTTI_IMPORT(ucp_tag_probe_nb);
  TUTTI_IMPORT(ucp_tag_recv_nbx);
  TUTTI_IMPORT(ucp_tag_send_nbx);
  TUTTI_IMPORT(ucp_worker_create);
  TUTTI_IMPORT(ucp_worker_destroy);
  TUTTI_IMPORT(ucp_worker_get_address);
  TUTTI_IMPORT(ucp_worker_progress);
  TUTTI_IMPORT(ucp_worker_release_address);
  TUTTI_IMPORT(ucs_status_string);
#undef TUTTI_IMPORT
};

}  // namespace tutti
