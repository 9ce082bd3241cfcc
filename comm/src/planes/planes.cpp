#include "comm/src/planes/planes.hpp"

#include <algorithm>

#include "comm/src/planes/nics.hpp"
#include "comm/src/planes/plane_connections.hpp"
#include "comm/src/transport/control.hpp"

namespace graft {
namespace {

PlaneFactory& plane_library() {
  static PlaneFactory registered;
  return registered;
}

}  // namespace

void register_plane_library(PlaneFactory factory) { plane_library() = std::move(factory); }

PlaneTransport::PlaneTransport(Transport& base, PlaneOptions options)
    : base_(&base), names_(options.names), bytes_sent_(base.size()) {
  if (!options.factory) options.factory = plane_library();
  if (!options.factory) throw ContractError("planes need a library; link graft::gloo, and call register_gloo");
  connections_ = std::make_shared<PlaneConnections>(base, std::move(options));
  connections_->open();
}

PlaneTransport::~PlaneTransport() {
  connections_->wait_until_idle();
  barrier(*base_);
  connections_->close();
}

void PlaneTransport::abandon() { connections_->close(); }

void PlaneTransport::use_only(int plane) {
  post([connections = connections_, plane] { connections->use_only(plane); });
}

bool PlaneTransport::stays_on_base(Rank peer, int tag) const { return tag < kProbeTag || !connections_->reaches(peer); }

void PlaneTransport::send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) {
  if (stays_on_base(peer, tag)) return base_->send(peer, tag, bytes, std::move(done));
  if (tag >= kFirstFreeTag) bytes_sent_[peer] += std::ssize(bytes);
  connections_->later([=](PlaneConnections& connections) { connections.lanes(peer).send(tag, bytes, done); });
}

void PlaneTransport::receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) {
  if (stays_on_base(peer, tag)) return base_->receive(peer, tag, bytes, std::move(done));
  connections_->later([=](PlaneConnections& connections) { connections.lanes(peer).receive(tag, bytes, done); });
}

void PlaneTransport::abort(int status, const std::string& message) {
  base_->abort(status, message);
  std::terminate();  // a compiler does not trust a virtual function not to return
}

std::shared_ptr<PlaneTransport> connect_planes(Transport& base, const std::vector<std::string>& names,
                                               std::vector<std::string> hosts, double timeout_seconds) {
  PlaneOptions options{names, {}, std::move(hosts), timeout_seconds};
  agree(base, [&] {
    for (const std::string& name : names) {
      const std::string address = address_on(name);
      if (std::ranges::count(options.addresses, address) > 0)
        throw InputError("comm.planes names the address " + address + " twice; name each NIC once");
      options.addresses.push_back(address);
    }
  });
  return {new PlaneTransport(base, std::move(options)), [](PlaneTransport* planes) {
            if (std::uncaught_exceptions() > 0) return planes->abandon();
            delete planes;
          }};
}

}  // namespace graft
