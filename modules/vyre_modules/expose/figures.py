"""What the metrics say of certificates."""

from vyre_kernel.contract import Figure, ModuleWork
from vyre_modules.expose.exposer import Exposer
from vyre_modules.expose.manifest import module


@module.measure
async def _figures(work: ModuleWork) -> list[Figure]:
    certificates = [kept.keeper.certificate for kept in work.use(Exposer).kept.values()]
    if not (ends := [certificate.expires for certificate in certificates if certificate]):
        return []
    about = "When the first of Vyre's own certificates ends."
    return [Figure("certificate_expiry_timestamp_seconds", about, min(ends))]
